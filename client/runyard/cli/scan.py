"""Which files of a code folder are sent, and why the others are not."""

import os
import stat
from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path

from runyard.cli.errors import Failure
from runyard.cli.ignore import Rule, Rules, rules_above
from runyard.cli.wording import counted, size_text

MAX_FILES = 20_000
MAX_BYTES = 2 * 2**30
# Far enough past the limit to tell where the bulk is, without walking a whole data set.
_MAX_SEEN = 2 * MAX_FILES
_NEVER_SENT = (".git", "__pycache__")


@dataclass(frozen=True)
class CodeFile:
    path: str  # in the snapshot
    source: Path  # on disk, with links resolved
    size: int
    executable: bool
    content: bytes | None = None  # sent in place of what is on disk


@dataclass
class Scan:
    folder: Path
    files: list[CodeFile] = field(default_factory=list)
    skipped: dict[str, list[str]] = field(default_factory=dict)  # paths by reason
    warnings: list[str] = field(default_factory=list)

    @property
    def size(self) -> int:
        return sum(file.size for file in self.files)

    def substitute(self, original: Path, content: bytes) -> None:
        """Under every path that leads to `original`."""
        source = original.resolve()
        self.files = [
            replace(file, size=len(content), content=content) if file.source == source else file
            for file in self.files
        ]


@dataclass(frozen=True)
class _Visit:
    path: str  # empty, or ending in a slash
    rules: Rules
    trail: tuple[Path, ...]  # the real folders that lead here, this one last


def scan_code(folder: Path, job_folder: Path) -> Scan:
    """Reads no file's content, so that a refusal is quick."""
    scan = Scan(folder.resolve())
    rules, exclusion = rules_above(scan.folder, job_folder.resolve())
    if exclusion:
        place = f"{_file_of(exclusion, scan)}:{exclusion.line}"
        scan.warnings.append(f"{place} excludes the code folder itself. It is sent because the job names it.")
    pending = [_Visit("", rules, (scan.folder,))]
    while pending and len(scan.files) <= _MAX_SEEN:
        pending += _scan_folder(scan, pending.pop())
    _check_limits(scan)
    scan.files.sort(key=lambda file: file.path)
    return scan


def _scan_folder(scan: Scan, visit: _Visit) -> list[_Visit]:
    """Returns the folders within."""
    here = scan.folder / visit.path
    rules, within = visit.rules.inside(here), []
    with os.scandir(visit.trail[-1]) as entries:
        for entry in entries:
            is_link = entry.is_symlink()
            is_folder = os.path.isdir(entry) if is_link else entry.is_dir()
            source = Path(os.path.realpath(entry)) if is_link else visit.trail[-1] / entry.name
            path = visit.path + entry.name + ("/" if is_folder else "")
            if entry.name in _NEVER_SENT:
                reason: str | None = "never sent"
            elif is_folder and os.path.isfile(source / "pyvenv.cfg"):
                reason = "a virtualenv"
            elif rule := rules.excluding(here / entry.name, is_folder):
                reason = f"listed in {_file_of(rule, scan)}"
            elif entry.name != entry.name.encode(errors="replace").decode():
                reason = "the name is not UTF-8"
            else:
                reason = _link_fault(entry, source, scan, visit) if is_link else None
            if not reason and not is_folder and not entry.is_file():
                reason = "not a regular file"

            if reason:
                scan.skipped.setdefault(reason, []).append(path)
            elif is_folder:
                within.append(_Visit(path, rules, (*visit.trail, source)))
            else:
                status = entry.stat()
                scan.files.append(CodeFile(path, source, status.st_size, bool(status.st_mode & stat.S_IXUSR)))
                if len(scan.files) > _MAX_SEEN:
                    break
    return within


def _link_fault(link: os.DirEntry[str], target: Path, scan: Scan, visit: _Visit) -> str | None:
    if not os.path.exists(link):
        return "a broken link"
    if not target.is_relative_to(scan.folder):
        return "a link that leaves the code folder"
    if any(folder.is_relative_to(target) for folder in visit.trail):
        return "a link that loops"
    if ".git" in target.relative_to(scan.folder).parts:
        return "a link into .git"
    return None


def _file_of(rule: Rule, scan: Scan) -> str:
    return os.path.relpath(rule.file, scan.folder)


def _check_limits(scan: Scan) -> None:
    too_many = len(scan.files) > MAX_FILES
    if not too_many and scan.size <= MAX_BYTES:
        return
    counts, sizes = Counter[str](), Counter[str]()
    for file in scan.files:
        top = "".join(file.path.partition("/")[:2])
        top = "./" if too_many and not top.endswith("/") else top
        counts[top] += 1
        sizes[top] += file.size
    if too_many:
        found = f"over {_MAX_SEEN:,}" if len(scan.files) > _MAX_SEEN else f"{len(scan.files):,}"
        excess = f"{found} files, and the limit is {MAX_FILES:,}"
    else:
        excess = f"{size_text(scan.size)}, and the limit is {MAX_BYTES // 2**30} GiB"
    raise Failure(
        f"The code in {scan.folder} has {excess}. The largest parts:",
        *(
            f"  {top}  {counted(counts[top], 'file')}, {size_text(sizes[top])}"
            for top, _ in (counts if too_many else sizes).most_common(5)
        ),
        "List data and checkpoints in .runyardignore, or set `code` in the job file to a smaller folder.",
    )
