"""Two-way sync. A change travels only to a side that is as last agreed, and is made only if it still is."""

import os
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from runyard.agent.workspace import files
from runyard.agent.workspace.copying import Copied, Copy, batches, fingerprints, walk
from runyard.agent.workspace.files import Entry, Files, Removal
from runyard.cli.api import Api
from runyard.cli.errors import Failure
from runyard.cli.sync_record import RESET, Agreed, Record, holding_record
from runyard.cli.terminal import note, print_json, say
from runyard.cli.wording import counted
from runyard.cli.workspace_transfers import copy_showing_progress, first_of, is_own, local_files
from runyard.cli.workspaces import faults_as_failures, files_of, find

HERE, THERE = SIDES = 0, 1
WATCH_SECONDS = 2
FEW_DELETIONS = 10
_SETTLING_NS = 2 * 10**9  # within one tick of a coarse clock, a second edit leaves a file's stamp as it was


def sync(
    api: Api, name: str, folder: Path, *, watch: bool, allow_deletions: bool, reset: bool, as_json: bool
) -> None:
    workspace = find(api, name)
    folder.mkdir(parents=True, exist_ok=True)
    local = local_files(folder)
    local.drop_old_drafts()
    trees = local, files_of(api, workspace)
    with faults_as_failures(), holding_record(folder, workspace, reset=reset) as record:
        last = Pass(trees, folder, record).run(allow_deletions=allow_deletions)
        _tell([*last.skipped, *last.notices])
        if not as_json:
            say(last.summary() or f"{folder} and {name} are in step.")
        if last.faults and not watch:
            raise Failure(*first_of(last.faults), "All other files are in step.")
        if watch:
            _tell(last.faults)
            note("Watching both sides. Ctrl-C ends it.")
        while watch:
            time.sleep(max(WATCH_SECONDS, min(last.seconds, 30)))
            earlier, last = last, Pass(trees, folder, record).run(earlier=last)
            told = {*earlier.skipped, *earlier.faults}
            _tell([line for line in (*last.skipped, *last.faults) if line not in told] + last.notices)
            if (summary := last.summary()) and not as_json:
                say(summary)
    if as_json:
        print_json(api.get(f"/workspaces/{workspace['id']}"))


def _tell(lines: Sequence[str]) -> None:
    for line in lines:
        note(line, "yellow")


@dataclass
class _Side:
    tree: Files
    entries: dict[str, Entry]
    outgoing: list[Copy] = field(default_factory=list)
    doomed: list[Entry] = field(default_factory=list)
    sent: int = 0
    deleted: int = 0

    def file(self, path: str) -> Entry | None:
        entry = self.entries.get(path)
        return entry if entry and entry.kind == files.FILE else None


class Pass:
    def __init__(self, trees: tuple[Files, Files], folder: Path, record: Record) -> None:
        self._folder, self._record, self._agreed = folder, record, record.agreed
        self._began_ns = time.time_ns()
        self._sides = [
            _Side(tree, {each.path: each for each in walk(tree) if not is_own(each.path)}) for tree in trees
        ]
        self._conflicts: list[str] = []
        self.skipped: list[str] = []
        self.notices: list[str] = []
        self.faults: list[str] = []
        self.seconds = 0.0

    def run(self, *, allow_deletions: bool = False, earlier: "Pass | None" = None) -> "Pass":
        self._plan()
        if not allow_deletions:
            self._refuse_a_wipe()
        try:
            # While a folder is being emptied, each pass would see only a few of its deletions.
            if earlier is None or earlier._doomed_paths() == self._doomed_paths():
                for side in SIDES:
                    self._delete(side)
            for path in self._conflicts:
                self._keep_twice(path)
            self._send(HERE, "Uploading")
            self._send(THERE, "Downloading")
        finally:
            self._record.save()
        self.seconds = (time.time_ns() - self._began_ns) / 10**9
        return self

    def summary(self) -> str:
        here, there = self._sides
        counts = (
            (here.sent, "uploaded {}"),
            (there.sent, "downloaded {}"),
            (here.deleted, "deleted {} here"),
            (there.deleted, "deleted {} in the workspace"),
        )
        text = ", ".join(words.format(counted(count, "file")) for count, words in counts if count)
        return f"{text.capitalize()}." if text else ""

    def _plan(self) -> None:
        paths = self._paths()
        contents = [self._contents(side, paths) for side in SIDES]
        for path in paths:
            if path not in contents[HERE] or path not in contents[THERE]:
                self.faults.append(f"{path}: It changed meanwhile, or cannot be read.")
                continue
            here, there = contents[HERE][path], contents[THERE][path]
            agreed = self._agreed[path].fingerprint if path in self._agreed else None
            if here == there:
                self._agree(path, here, self._sides[HERE].file(path), self._sides[THERE].file(path))
            elif agreed in (here, there):
                self._pass_on(path, HERE if there == agreed else THERE)
            elif here and there:
                self._conflicts.append(path)
            else:
                self.notices.append(
                    f"{path} was deleted on one side and changed on the other, so it is kept."
                )
                self._pass_on(path, HERE if here else THERE)

    def _paths(self) -> list[str]:
        """Without those at or behind a link or a closed folder, which only seem to have gone."""
        entries = [entry for side in self._sides for entry in side.entries.values()]
        barriers = {
            entry.path: entry.kind for entry in entries if entry.kind not in (files.FILE, files.FOLDER)
        }
        self.faults += [
            f"{path}: It cannot be read." for path, kind in barriers.items() if kind == files.CLOSED
        ]
        odd = [path for path, kind in barriers.items() if kind != files.CLOSED]
        self.skipped = first_of([f"Left out {path}, which is a link or no regular file." for path in odd])
        paths = {*self._agreed, *(entry.path for entry in entries if entry.kind == files.FILE)}
        return sorted(path for path in paths if barriers.keys().isdisjoint((path, *_folders_above(path))))

    def _contents(self, side: int, paths: list[str]) -> dict[str, str | None]:
        """Equal for equal files, and None for no file. A file is hashed only where its size cannot tell."""
        known: dict[str, str | None] = {}
        unsure = []
        for path in paths:
            entry, other, agreed = (
                self._sides[side].file(path),
                self._sides[1 - side].file(path),
                self._agreed.get(path),
            )
            if entry is None:
                known[path] = None
            elif agreed and agreed.stamps[side] == entry.stamp:
                known[path] = agreed.fingerprint
            elif entry.size in (each.size for each in (agreed, other) if each):
                unsure.append(entry)
            else:
                known[path] = f"{entry.size} bytes"
        return known | fingerprints(self._sides[side].tree, unsure)

    def _pass_on(self, path: str, origin: int) -> None:
        changed, stale = self._sides[origin].file(path), self._sides[1 - origin].file(path)
        if changed:
            self._sides[origin].outgoing.append(Copy(changed, stale.stamp if stale else files.ABSENT))
        elif stale:
            self._sides[1 - origin].doomed.append(stale)

    def _agree(self, path: str, fingerprint: str | None, here: Entry | None, there: Entry | None) -> None:
        if fingerprint and here and there:
            self._agreed[path] = Agreed(fingerprint, here.size, (self._settled(here), self._settled(there)))
        else:
            self._agreed.pop(path, None)

    def _settled(self, entry: Entry) -> str:
        is_fresh = self._began_ns - _SETTLING_NS < entry.modified_ns < time.time_ns() + _SETTLING_NS
        return "" if is_fresh else entry.stamp

    def _doomed_paths(self) -> set[str]:
        return {entry.path for side in self._sides for entry in side.doomed}

    def _refuse_a_wipe(self) -> None:
        known = len(self._agreed)
        for side, place in ((HERE, self._folder), (THERE, "the workspace")):
            gone = sum(self._sides[side].file(path) is None for path in self._agreed)
            if self._sides[1 - side].doomed and (gone == known or gone > max(FEW_DELETIONS, known / 2)):
                raise Failure(
                    f"{gone:,} of the {counted(known, 'file')} last synced went from {place}.",
                    "Nothing was changed. To delete them on the other side too, add --allow-deletions.",
                    f"To get them back, {RESET}.",
                )

    def _delete(self, side: int) -> None:
        own, other = self._sides[side], self._sides[1 - side]
        for batch in batches(own.doomed, lambda entry: (entry.path, 0)):
            results = own.tree.delete([Removal(entry.path, entry.stamp) for entry in batch])
            for entry, result in zip(batch, results, strict=True):
                if result.fault in ("", files.MISSING):
                    del self._agreed[entry.path]
                    own.deleted += 1
                else:
                    self.faults.append(f"{entry.path}: {result.message}")
        above = {folder for entry in own.doomed for folder in _folders_above(entry.path)}
        emptied = [path for path in above if other.entries.get(path, Entry()).kind != files.FOLDER]
        for folders in batches(sorted(emptied, reverse=True), lambda path: (path, 0)):
            own.tree.delete([Removal(path) for path in folders])  # one that still holds something stays

    def _keep_twice(self, path: str) -> None:
        """The workspace's keeps the name, since runs may be reading it."""
        here, there = self._sides
        name = PurePosixPath(path)
        mark = f".conflict-{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}"
        aside = str(name.with_name(f"{name.stem[:40]}{mark}{name.suffix[:12]}"))
        try:
            (self._folder / path).rename(self._folder / aside)
        except OSError as error:
            self.faults.append(f"{path}: {error.strerror}.")
            return
        here.outgoing.append(Copy(here.entries[path]._replace(path=aside), files.ABSENT))
        there.outgoing.append(Copy(there.entries[path], files.ABSENT))
        self.notices.append(f"Conflict: {path} differs on the two sides. Yours is kept as {aside}.")

    def _send(self, origin: int, label: str) -> None:
        source, target = self._sides[origin], self._sides[1 - origin]

        def on_copied(copied: Copied) -> None:
            path = copied.source.path
            if copied.fault:
                self.faults.append(f"{path}: {copied.fault}")
                return
            here, there = (copied.source, copied.target) if origin == HERE else (copied.target, copied.source)
            fingerprint = copied.fingerprint or fingerprints(self._sides[HERE].tree, [here]).get(path)
            self._agree(path, fingerprint, here, there)
            source.sent += 1

        copy_showing_progress(label, source.tree, target.tree, source.outgoing, on_copied)


def _folders_above(path: str) -> Iterator[str]:
    while path := path.rpartition("/")[0]:
        yield path
