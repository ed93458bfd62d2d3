"""What differs between two versions. Large files and large changes are named, and not shown."""

from collections.abc import Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher

from jobstore.jobs.contents import MAX_TEXT_BYTES, exact_text
from jobstore.jobs.job_yaml import JOB_YAML, spec_copy
from jobstore.lookups import find_version
from jobstore.models import Job, JobVersion
from storage.manifest import FileEntry

MAX_FILES_LISTED = 500
MAX_FILES_READ = 50
MAX_LINES_COMPARED = 2_000  # of a file, from its first change to its last: difflib is quadratic or worse
MAX_LINES_SHOWN = 5_000
MAX_LINE_LENGTH = 500
_CONTEXT = 3


@dataclass(frozen=True)
class FileDiff:
    path: str
    change: str  # added, removed or changed
    lines: tuple[str, ...] = ()  # as in a unified diff
    note: str = ""


@dataclass(frozen=True)
class Diff:
    spec: tuple[str, ...]
    files: list[FileDiff]
    files_left_out: int


def find_pair(job: Job, old: int | None, new: int | None) -> tuple[JobVersion, JobVersion]:
    """By default the latest, and the one before it."""
    later = find_version(job, new)
    return find_version(job, max(later.number - 1, 1) if old is None else old), later


def diff_versions(old: JobVersion, new: JobVersion) -> Diff:
    before, after = ({file.path: file for file in version.files} for version in (old, new))
    paths = sorted(path for path in before.keys() | after.keys() if before.get(path) != after.get(path))
    texts = old.spec.to_yaml(), new.spec.to_yaml()
    spec = _unified(*texts)
    if spec is None:
        spec = ("@@ Too many lines differ to show them. @@",)
    if spec and JOB_YAML in paths and spec_copy(old) and spec_copy(new):
        paths.remove(JOB_YAML)  # it would say the same again

    files: list[FileDiff] = []
    room = MAX_LINES_SHOWN
    for path in paths[:MAX_FILES_LISTED]:
        was, now = before.get(path), after.get(path)
        lines: tuple[str, ...] = ()
        note = "Not shown, since so much differs."
        if len(files) < MAX_FILES_READ and room > 0:
            lines, note = _compared(old, was, new, now)
            room -= len(lines)
        files.append(FileDiff(path, "changed" if was and now else "added" if now else "removed", lines, note))
    return Diff(spec, files, len(paths) - len(files))


def _compared(
    old: JobVersion, was: FileEntry | None, new: JobVersion, now: FileEntry | None
) -> tuple[tuple[str, ...], str]:
    note = ""
    if was and now and was.executable != now.executable:
        note = "It is now executable." if now.executable else "It is no longer executable."
        if was.sha256 == now.sha256:
            return (), note
    before, after = exact_text(old, was) if was else "", exact_text(new, now) if now else ""
    if before is None or after is None:
        sizes = [file.size for file in (was, now) if file]
        kind = "Too large to compare" if max(sizes) > MAX_TEXT_BYTES else "Not text"
        return (), f"{kind}: {', then '.join(f'{size:,} bytes' for size in sizes)}. {note}".strip()
    lines = _unified(before, after)
    if lines is None:
        return (), f"The changes span more than {MAX_LINES_COMPARED:,} lines. {note}".strip()
    return lines, note if lines else "Only its line ends differ." if was and now else "It is empty."


def _unified(before: str, after: str) -> tuple[str, ...] | None:
    a, b = (text.splitlines() for text in (before, after))
    head = _count_alike(a, b)
    tail = _count_alike(a[head:][::-1], b[head:][::-1])
    head, tail = max(head - _CONTEXT, 0), max(tail - _CONTEXT, 0)
    a, b = a[head : len(a) - tail], b[head : len(b) - tail]
    if max(len(a), len(b)) > MAX_LINES_COMPARED:
        return None
    lines = _hunks(a, b, head)
    return tuple(line if len(line) <= MAX_LINE_LENGTH else f"{line[:MAX_LINE_LENGTH]}…" for line in lines)


def _count_alike(a: list[str], b: list[str]) -> int:
    shorter = min(len(a), len(b))
    return next((index for index in range(shorter) if a[index] != b[index]), shorter)


def _hunks(a: list[str], b: list[str], skipped: int) -> Iterator[str]:
    def span(start: int, end: int) -> str:
        return f"{skipped + start + (end > start)},{end - start}"

    for group in SequenceMatcher(None, a, b).get_grouped_opcodes(_CONTEXT):
        yield f"@@ -{span(group[0][1], group[-1][2])} +{span(group[0][3], group[-1][4])} @@"
        for kind, a_start, a_end, b_start, b_end in group:
            yield from ((" " if kind == "equal" else "-") + line for line in a[a_start:a_end])
            yield from (f"+{line}" for line in b[b_start:b_end] if kind != "equal")
