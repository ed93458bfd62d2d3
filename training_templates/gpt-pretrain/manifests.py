"""Files of the workspace that appear whole or not at all, each with a manifest of what it holds."""

import fcntl
import hashlib
import json
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, TypeVar

import runyard
from common.folders import locate
from common.jsonl import DataError

Item = TypeVar("Item")
Counts = dict[str, int]

WORKSPACE = locate("/workspace") if "RUNYARD_RUN_ID" in os.environ else Path("workspace").absolute()


@dataclass(frozen=True)
class Manifest:
    size: int
    sha256: str
    counts: Counts
    version: str


@dataclass(frozen=True)
class Product:
    """What a stage makes. Its path derives from all that decides its content, so none is ever stale."""

    stage: str
    path: Path

    @property
    def manifest_path(self) -> Path:
        return self.path.with_name(f"{self.path.name}.manifest.json")

    def manifest(self) -> Manifest:
        try:
            return Manifest(**json.loads(self.manifest_path.read_text()))
        except (FileNotFoundError, ValueError, TypeError):
            raise DataError(
                f"{self.path} has no manifest. Run the stage {self.stage} with these parameters first."
            ) from None

    def verify(self) -> Manifest:
        manifest = self.manifest()
        if not self.path.exists():
            fault = "is missing"
        elif (size := self.path.stat().st_size) != manifest.size:
            fault = f"has {size:,} bytes, and its manifest says {manifest.size:,}"
        elif sha256_of(self.path) != manifest.sha256:
            fault = "does not have the checksum in its manifest"
        else:
            return manifest
        raise DataError(f"{self.path} {fault}. Run the stage {self.stage} again to replace it.")

    def make(self, write: Callable[[Path], Counts], version: str = "") -> Manifest:
        """Calls `write` with a draft's path, unless this version of the file is there and sound."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self.path.with_name(f".{self.path.name}.lock").open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)  # Another launch may be making it. A kill frees the lock.
            try:
                if self.manifest().version == version:
                    manifest = self.verify()
                    print(f"Kept {self.path.name}: {describe(manifest)}", flush=True)
                    return manifest
            except DataError as error:
                if self.manifest_path.exists():
                    print(f"Replacing a damaged file: {error}", flush=True)
            draft = self.path.with_name(f"{self.path.name}.{key_of(version)}.draft")
            counts = write(draft)
            manifest = Manifest(draft.stat().st_size, sha256_of(draft), counts, version)
            draft.replace(self.path)
            manifest_draft = self.manifest_path.with_suffix(".draft")
            manifest_draft.write_text(json.dumps(asdict(manifest), indent=2))
            manifest_draft.replace(self.manifest_path)
        print(f"Made {self.path.name}: {describe(manifest)}", flush=True)
        return manifest


def check_counts(path: Path, found: Counts, expected: Counts) -> None:
    for name, count in expected.items():
        if found[name] != count:
            raise DataError(f"{path} has {found[name]:,} {name}, where {count:,} were expected.")


def key_of(*inputs: Any) -> str:
    return hashlib.sha256(json.dumps(inputs, sort_keys=True).encode()).hexdigest()[:16]


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def describe(manifest: Manifest) -> str:
    return ", ".join(
        f"{count:,} {name}" for name, count in {**manifest.counts, "bytes": manifest.size}.items()
    )


def own_share(items: Sequence[Item]) -> Iterator[tuple[int, Item]]:
    """This replica's items, each with its number among all."""
    replica, replicas = int(os.environ.get("RUNYARD_NODE_RANK", 0)), int(os.environ.get("RUNYARD_NODES", 1))
    share = list(enumerate(items))[replica::replicas]
    for done, numbered in enumerate(share, start=1):
        yield numbered
        if replica == 0:
            runyard.progress(done, len(share))
