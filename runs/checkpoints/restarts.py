"""Before a new attempt, a run's outputs are put back to its last whole checkpoint."""

from collections.abc import Iterable, Mapping

from runs.checkpoints.commits import checkpoints_in, mark_latest
from runs.checkpoints.rule import NEVER_COMMIT, Checkpoint, is_later_in_series, last_whole, own_files
from runs.lifecycle.states import record
from runs.lifecycle.workloads import slots_of
from runs.models import Attempt, Event, Replica, Run
from runs.models.reports import Commit
from runs.outputs import outputs_under, replace_outputs, replica_prefix
from runyard.checkpoints import RENAMED, is_draft
from storage.manifest import FileEntry
from storage.quotas import in_words

Files = dict[str, FileEntry]  # by their paths in the output folder
MAX_NAMED = 5


def roll_back(run: Run, attempt: Attempt) -> None:
    """The run is locked. The attempt is its new one, with replicas that have yet to start."""
    slots = slots_of(run.spec)
    names = [f"{slot.role}-{slot.number}" for slot in slots]
    seen = [_last_seen(run, name) for name in names]
    drafts = {(rank, _draft_of(path)) for rank, files in enumerate(seen) for path in files if is_draft(path)}
    checkpoints = checkpoints_in(run, drafts)
    latest = last_whole(checkpoints)
    unfinished = checkpoints[checkpoints.index(latest) + 1 :] if latest else checkpoints
    undone = {part.pk: part for each in unfinished for part in each.parts}
    cuts = {part.rank: part.pk for part in latest.parts} if latest else {}
    # A replica's later commits are all undone, even one that the server heard of before the last part.
    undone |= {
        part.pk: part for each in checkpoints for part in each.parts if part.pk > cuts.get(part.rank, part.pk)
    }
    commits = list(run.commits.order_by("pk"))
    for commit in own_files(commits, list(undone.values())):
        del undone[commit.pk]
    standing = [commit for commit in commits if commit.pk not in undone]
    unfinished = [each for each in unfinished if each.parts[0].pk in undone]
    shards = {part.rank: _files_of(part) for part in latest.parts} if latest else {}
    for rank, slot in enumerate(slots):
        files = {path: file for path, file in seen[rank].items() if not is_draft(path)}
        files = _without_undone(files, rank, undone.values(), standing)
        if latest and slot.role not in NEVER_COMMIT:
            files = _with_checkpoint(files, rank, latest, shards, standing)
            own = next((part for part in latest.parts if part.rank == rank), latest.parts[0])
            Replica.objects.filter(attempt=attempt, rank=rank).update(checkpoint=own.name)
        changed = [file for path, file in files.items() if seen[rank].get(path) != file]
        removed = [file.path for path, file in seen[rank].items() if path not in files]
        replace_outputs(run, names[rank], changed, removed)
    run.commits.filter(pk__in=undone).delete()
    mark_latest(run, latest)
    if checkpoints:
        record(run, Event.Kind.CHECKPOINT, _explanation(run, latest, unfinished, names))


def _last_seen(run: Run, replica_name: str) -> Files:
    prefix = replica_prefix(run, replica_name)
    rows = outputs_under(run, f"{prefix}output/").values_list("path", "sha256", "size", "executable")
    entries = (FileEntry(path.removeprefix(prefix), *rest) for path, *rest in rows)
    return {entry.path.removeprefix("output/"): entry for entry in entries}


def _files_of(commit: Commit) -> Files:
    return {file.path.removeprefix("output/"): file.entry for file in commit.files.all()}


def _draft_of(path: str) -> str:
    return path.partition(".tmp/")[0].removesuffix(".tmp")


def _without_undone(files: Files, rank: int, undone: Iterable[Commit], standing: list[Commit]) -> Files:
    """Each such name goes back to its commit before. Others may hold a piece that they never committed."""
    own = [commit for commit in standing if commit.rank == rank]
    settled = {commit.name for commit in own}
    names = {commit.name for commit in undone if commit.rank == rank or commit.name not in settled}
    files = _without(files, names)
    for commit in {each.name: each for each in own if each.name in names and each.is_stored}.values():
        files = _overlaid(files, _files_of(commit))
    return files


def _with_checkpoint(
    files: Files, rank: int, checkpoint: Checkpoint, shards: Mapping[int, Files], standing: list[Commit]
) -> Files:
    files = _without(files, {part.name for part in checkpoint.parts})
    if checkpoint.parts[0].how != RENAMED:  # The next one may have been half written under its own name.
        committed = {commit.name for commit in standing}
        uncommitted = _without(files, committed)
        later = {path for path in uncommitted if is_later_in_series(path, checkpoint.name)}
        files = _without(files, later)
    union: Files = {}
    for owner in sorted(shards, key=lambda owner: (owner == rank, -owner)):  # its own wins, then rank 0's
        union = _overlaid(union, shards[owner])
    return _overlaid(files, union)


def _without(files: Files, names: set[str]) -> Files:
    if not names:
        return files
    return {path: file for path, file in files.items() if names.isdisjoint((path, *_folders_of(path)))}


def _overlaid(below: Files, above: Files) -> Files:
    """No name ends up as both a file and a folder."""
    folders = {folder for path in above for folder in _folders_of(path)}
    return {path: file for path, file in _without(below, set(above)).items() if path not in folders} | above


def _folders_of(path: str) -> list[str]:
    return [path[:at] for at, character in enumerate(path) if character == "/"]


def _explanation(run: Run, latest: Checkpoint | None, unfinished: list[Checkpoint], names: list[str]) -> str:
    if latest:
        parts = latest.parts
        makers = names[parts[0].rank] if len(parts) == 1 else f"{len(parts)} replicas"
        again = f"commit {parts[0].count} of that name, " if parts[0].count > 1 else ""
        size = in_words(sum(part.size for part in parts))
        said = [
            f"Attempt {run.attempt} gets the checkpoint {latest.name} "
            f"({again}{size}), which {makers} committed in attempt {parts[0].attempt}."
        ]
    else:
        said = [f"Attempt {run.attempt} gets no checkpoint."]
    if unfinished:
        newest = unfinished[-1]
        if newest.awaited:
            awaited = [names[rank] for rank in newest.awaited]
            more = f" and {len(awaited) - MAX_NAMED} more" if len(awaited) > MAX_NAMED else ""
            why = f"the part of {', '.join(awaited[:MAX_NAMED])}{more} was never stored"
        else:
            why = f"only {names[newest.parts[0].rank]} committed it, and it may be one shard of several"
        said.append(f"The newer {newest.name} is left out: {why}." if latest else f"{newest.name}: {why}.")
    return " ".join(said)
