"""What .gitignore and .runyardignore leave out, decided as git does: an entry at a time, from the top down.

pathspec translates the wildcards of one name. Its whole-path matching is not used, because there a
pattern also matches all that lies below its match, so that `!data` would bring back `data/big.bin`.
"""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pathspec import GitIgnoreSpec

from runyard.cli.errors import Failure

_NEVER = "(?!)"
_POSIX_CLASSES = {
    "alnum": "a-zA-Z0-9",
    "alpha": "a-zA-Z",
    "blank": " \t",
    "digit": "0-9",
    "lower": "a-z",
    "space": " \t\n\r",
    "upper": "A-Z",
    "xdigit": "0-9a-fA-F",
}


@dataclass(frozen=True)
class Rule:
    file: Path
    line: int
    names: tuple[re.Pattern[str] | None, ...]  # None is **, any number of folders
    brings_back: bool
    folders_only: bool


class IgnoreFile:
    def __init__(self, path: Path, folder: Path) -> None:
        self._depth = len(folder.parts)
        self._rules = list(_read_rules(path))[::-1]
        # Most names match no rule at all, and one expression tells so much faster than hundreds.
        last_names = (name.pattern for rule in self._rules if (name := rule.names[-1]))
        self._any_last_name = re.compile("|".join(last_names) or _NEVER, re.DOTALL)

    def last_match(self, names: Sequence[str], is_folder: bool) -> Rule | None:
        if self._any_last_name.match(names[-1]):
            for rule in self._rules:
                if (is_folder or not rule.folders_only) and _matches(rule.names, names[self._depth :]):
                    return rule
        return None


@dataclass(frozen=True)
class Rules:
    """The ignore files that hold in one folder, the strongest first."""

    ours: tuple[IgnoreFile, ...] = ()
    gits: tuple[IgnoreFile, ...] = ()

    def inside(self, folder: Path) -> "Rules":
        rules = self
        if os.path.exists(folder / ".git"):  # the rules of an outer repository end at a submodule
            rules = replace(rules, gits=_if_present(_git_folder(folder) / "info" / "exclude", folder))
        return Rules(
            _if_present(folder / ".runyardignore", folder) + rules.ours,
            _if_present(folder / ".gitignore", folder) + rules.gits,
        )

    def excluding(self, path: Path, is_folder: bool) -> Rule | None:
        if files := self.ours + self.gits:
            names = [f"{name}/" for name in os.fsencode(path).decode("latin-1").split("/")]
            for file in files:
                if rule := file.last_match(names, is_folder):
                    return None if rule.brings_back else rule
        return None


def rules_above(code: Path, job_folder: Path) -> tuple[Rules, Rule | None]:
    """From the repository's root, or else the job file's folder; and any rule that excludes `code`."""
    lineage = [code, *code.parents]
    top = next((folder for folder in lineage if os.path.exists(folder / ".git")), job_folder)
    rules, exclusion = Rules(), None
    for folder in reversed(lineage[: lineage.index(top)] if top in lineage else []):
        rules = rules.inside(folder.parent)
        exclusion = exclusion or rules.excluding(folder, is_folder=True)
    return rules, exclusion


def _git_folder(root: Path) -> Path:
    """In a worktree or a submodule, .git is a file that says where the real one is."""
    git = root / ".git"
    if os.path.isfile(git):
        git = root / os.fsdecode(git.read_bytes().removeprefix(b"gitdir:").strip())
    if os.path.isfile(git / "commondir"):
        git /= os.fsdecode((git / "commondir").read_bytes().strip())
    return git


def _if_present(path: Path, folder: Path) -> tuple[IgnoreFile, ...]:
    return (IgnoreFile(path, folder),) if os.path.isfile(path) else ()


def _read_rules(path: Path) -> Iterator[Rule]:
    # Git compares bytes, and Latin-1 gives each byte a character of its own.
    text = path.read_bytes().removeprefix(b"\xef\xbb\xbf").decode("latin-1")
    if "\0" in text:
        raise Failure(f"{path} is not UTF-8 text, so none of its lines would match. Save it as UTF-8.")
    for number, line in enumerate(text.split("\n"), 1):
        pattern = re.sub(r"(\\.)| +\Z", r"\1", line.removesuffix("\r"))
        brings_back, folders_only = pattern.startswith("!"), pattern.endswith("/")
        pattern = pattern.removeprefix("!").removesuffix("/")
        if line.startswith("#") or not pattern:
            continue
        globs = pattern.removeprefix("/").split("/") if "/" in pattern else ["**", pattern]
        names = [None if re.fullmatch(r"\*\*+", glob) else _name_pattern(glob) for glob in globs]
        if names[-1] is None:  # a final ** matches what is inside, not the folder itself
            names.append(_name_pattern("*"))
        yield Rule(path, number, tuple(names), brings_back, folders_only)


def _name_pattern(glob: str) -> re.Pattern[str]:
    """Matches a name followed by a slash. The slashes keep pathspec from reading `!`, `#` or spaces."""
    glob = re.sub(r"(\[[^\]]*?)((?:\[:\w+:\][^\]\[]*)+\])", lambda m: m[1] + _as_ranges(m[2]), glob)
    try:
        regex = GitIgnoreSpec.from_lines([f"/{glob}/"]).patterns[0].regex if glob else None
    except (ValueError, re.error):  # git lets a malformed pattern match nothing
        regex = None
    return re.compile(re.sub(r"\(\?P<\w+>", "(?:", regex.pattern) if regex else _NEVER, re.DOTALL)


def _as_ranges(classes: str) -> str:
    return re.sub(r"\[:(\w+):\]", lambda found: _POSIX_CLASSES.get(found[1], ""), classes)


def _matches(patterns: Sequence[re.Pattern[str] | None], names: Sequence[str]) -> bool:
    if not patterns or not names:
        return not patterns and not names
    if (first := patterns[0]) is None:
        return any(_matches(patterns[1:], names[skipped:]) for skipped in range(len(names)))
    return first.match(names[0]) is not None and _matches(patterns[1:], names[1:])
