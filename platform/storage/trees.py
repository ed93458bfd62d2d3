"""Building and reading trees a batch at a time, so that memory does not grow with them."""

import hashlib
import itertools
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import TypeVar

from django.db import connection, transaction
from django.db.models import QuerySet
from django.db.models.functions import Collate, Left
from django.utils import timezone

from accounts.errors import Conflict, NotFound, Refused, TooLarge
from storage.blobs import require_blobs
from storage.manifest import FileEntry, check_paths
from storage.models.trees import Tree, TreeFile, TreeFolder

T = TypeVar("T")

BATCH_FILES = 1000
MAX_TREE_FILES = 1_000_000
ABANDONED_AFTER = timedelta(days=1)
_COLUMNS = ("path", "sha256", "size", "executable")


def batches(items: Iterable[T], size: int = BATCH_FILES) -> Iterator[list[T]]:
    rest = iter(items)
    return iter(lambda: list(itertools.islice(rest, size)), [])


@contextmanager
def new_tree(organization_id: str, files: Iterable[FileEntry]) -> Iterator[Tree]:
    """A sealed tree of stored blobs, to be given an owner in the block. After a fault none of it is left."""
    tree = Tree.objects.create(organization_id=organization_id)
    try:
        for batch in batches(files):
            add_files(tree, batch)
        yield seal(tree)
    except Exception:
        if not connection.needs_rollback:
            tree.delete()
        raise


@transaction.atomic
def add_files(tree: Tree, files: Sequence[FileEntry]) -> Tree:
    """At most BATCH_FILES. A file that is listed again, unchanged, counts once."""
    tree = _locked(tree)
    if tree.is_sealed:
        raise Conflict.because("This version is finished, and takes no more files.")
    check_paths(files)
    listed = tree.files.filter(path__in=[file.path for file in files]).values_list(*_COLUMNS)
    known = {row[0]: FileEntry(*row) for row in listed}
    if clash := next((file for file in files if known.get(file.path, file) != file), None):
        raise Refused.because(f"The path {clash.path[:200]!r} is listed twice.", field="files")
    new = [file for file in files if file.path not in known]
    tree.file_count += len(new)
    if tree.file_count > MAX_TREE_FILES:
        message = f"A version may hold at most {MAX_TREE_FILES:,} files."
        raise TooLarge.because(message, field="files", cure="Pack them into archives.")
    require_blobs(tree.organization_id, new)
    TreeFile.objects.bulk_create(
        TreeFile(tree_id=tree.pk, folder=folder_of(file.path), **vars(file)) for file in new
    )
    tree.size += sum(file.size for file in new)
    tree.changed_at = timezone.now()
    tree.save()
    return tree


@transaction.atomic
def seal(tree: Tree) -> Tree:
    tree = _locked(tree)
    if tree.is_sealed:
        return tree
    digest = hashlib.sha256()

    def digested() -> Iterator[tuple[str, int]]:
        # By bytes, not by the database's language: so a folder's files are neighbours.
        bytewise = Collate("path", "C" if connection.vendor == "postgresql" else "BINARY")
        for path, sha256, size, executable in tree.files.order_by(bytewise).values_list(*_COLUMNS).iterator():
            digest.update(f"{sha256} {executable:d} {path}\0".encode())
            yield path, size

    for folders in batches(_folders(tree, digested())):
        TreeFolder.objects.bulk_create(folders)
    if both := tree.files.filter(path__in=tree.folders.values("path")).order_by("path").first():
        raise Refused.because(f"The path {both.path[:200]!r} is both a file and a folder.", field="files")
    tree.digest, tree.changed_at = digest.hexdigest(), timezone.now()
    tree.save()
    return tree


def page_of(tree: Tree, after: str = "", *, folder: str = "", limit: int = BATCH_FILES) -> list[FileEntry]:
    """The files that follow the path `after`, in the database's order."""
    following = files_under(tree, folder).filter(path__gt=after).order_by("path")
    return [FileEntry(*row) for row in following.values_list(*_COLUMNS)[:limit]]


def files_of(tree: Tree, folder: str = "") -> Iterator[FileEntry]:
    after = ""
    while page := page_of(tree, after, folder=folder):
        yield from page
        after = page[-1].path


def files_under(tree: Tree, folder: str) -> QuerySet[TreeFile]:
    if not folder:
        return tree.files.all()
    # Not `startswith`, which ignores case on SQLite.
    return tree.files.alias(start=Left("path", len(folder) + 1)).filter(start=f"{folder}/")


def folder_of(path: str) -> str:
    return path.rpartition("/")[0]


def discard_abandoned_trees() -> None:
    """Those that no version owns: of an upload that was given up, or of a server that was killed."""
    stale = Tree.objects.filter(
        changed_at__lt=timezone.now() - ABANDONED_AFTER, datasetversion=None, modelversion=None
    )
    for tree in stale[:10]:
        tree.delete()


def _locked(tree: Tree) -> Tree:
    if found := Tree.objects.select_for_update().filter(pk=tree.pk).first():
        return found
    raise NotFound.because("This list of files was discarded.", cure="Begin again.")


def _folders(tree: Tree, files: Iterable[tuple[str, int]]) -> Iterator[TreeFolder]:
    """Each with its totals, as soon as the sorted files have left it."""
    trail: list[TreeFolder] = []
    for path, size in files:
        while trail and not path.startswith(f"{trail[-1].path}/"):
            yield trail.pop()
        for name in path.split("/")[len(trail) : -1]:
            above = trail[-1].path if trail else ""
            trail.append(TreeFolder(tree_id=tree.pk, path=f"{above}/{name}" if above else name, folder=above))
        for folder in trail:
            folder.size += size
            folder.file_count += 1
    yield from trail
