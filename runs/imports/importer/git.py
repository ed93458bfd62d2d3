"""The files of one commit."""

from __future__ import annotations

import os
import re
import stat
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from .common import Failed, check_count, check_name, some_of
from .git_objects import Objects
from .git_remote import Remote

_ENTRY = re.compile(rb"([0-7]+) ([^\0]*)\0(.{20})", re.DOTALL)
_LFS_POINTER = re.compile(
    rb"version https://(git-lfs|hawser)\.github\.com/spec/v1\r?\n.*oid sha256:", re.DOTALL
)
_MAX_POINTER_BYTES = 1024


class Entry(NamedTuple):
    path: str
    mode: int
    hash: str


def fetch(values: dict[str, str], folder: Path) -> dict[str, str]:
    token = os.environ[values["token_secret"]].strip() if "token_secret" in values else ""
    remote = Remote(values["source"], token)
    commit = remote.commit_of(values.get("ref", ""))
    print(f"Fetching commit {commit} of {values['source']}")
    with tempfile.TemporaryFile(dir=".") as scratch:
        objects = Objects(remote.pack_with(commit), scratch)
        tree = next(objects.read(objects.find(commit, "commit")))[5:45].decode()  # after "tree "
        files: list[Entry] = []
        left_out: list[Entry] = []
        for entry in _walk(objects, _subtree(objects, tree, values.get("folder", ""))):
            (files if stat.S_ISREG(entry.mode) else left_out).append(entry)
            check_count(len(files))
        _refuse_pointers(objects, files)
        for entry in files:
            path = folder / entry.path
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("xb") as file:
                file.writelines(objects.read(objects.find(entry.hash, "blob")))
            path.chmod(0o755 if entry.mode & 0o100 else 0o644)
    details = {"commit": commit}
    if left_out:
        names = [
            f"{each.path} ({'a link' if stat.S_ISLNK(each.mode) else 'a submodule'})" for each in left_out
        ]
        print("Left out:", *names, sep="\n  ")
        details["left_out"] = some_of(names)
    return details


def _entries(objects: Objects, tree: str) -> Iterator[tuple[bytes, int, str]]:
    for mode, name, digest in _ENTRY.findall(b"".join(objects.read(objects.find(tree, "tree")))):
        yield name, int(mode, 8), digest.hex()


def _subtree(objects: Objects, tree: str, path: str) -> str:
    for wanted in filter(None, path.split("/")):
        folders = {
            name.decode(errors="replace"): digest
            for name, mode, digest in _entries(objects, tree)
            if stat.S_ISDIR(mode)
        }
        if wanted not in folders:
            beside = f" Where {wanted} would be, there is {some_of(list(folders))}." if folders else ""
            raise Failed(f"The commit has no folder {path}.{beside}")
        tree = folders[wanted]
    return tree


def _walk(objects: Objects, tree: str, prefix: str = "") -> Iterator[Entry]:
    for spelt, mode, digest in _entries(objects, tree):
        try:
            name = spelt.decode()
        except UnicodeDecodeError:
            raise Failed(
                f"The name {prefix}{spelt.decode(errors='backslashreplace')} is not UTF-8."
            ) from None
        check_name(name)
        if stat.S_ISDIR(mode):
            yield from _walk(objects, digest, f"{prefix}{name}/")
        else:
            yield Entry(prefix + name, mode, digest)


def _refuse_pointers(objects: Objects, files: list[Entry]) -> None:
    blobs = ((each.path, objects.find(each.hash, "blob")) for each in files)
    small = ((path, b"".join(objects.read(blob))) for path, blob in blobs if blob.size < _MAX_POINTER_BYTES)
    if pointers := [path for path, content in small if _LFS_POINTER.match(content)]:
        raise Failed(
            f"The repository holds only Git LFS pointers for {some_of(pointers)}. Choose a folder without "
            "them, or clone it with git lfs and upload that with `runyard dataset create`."
        )
