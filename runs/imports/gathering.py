"""Listing an import's files in a tree, over several looks at its run.

One transaction for them all would keep SQLite's other writers waiting, and one look could outlast its lease.
"""

from contextlib import suppress

from django.db.models import QuerySet

from accounts.errors import Refused
from runs.imports.importer import receipt
from runs.models import Attempt, OutputFile, Run
from runs.models.imports import Importer
from runs.outputs import outputs_under
from storage.manifest import FileEntry
from storage.models.trees import Tree
from storage.trees import add_files, batches, seal

FILES_A_LOOK = 10_000
_FOLDER = f"output/{receipt.FOLDER}/"


def is_import(run: Run) -> bool:
    return Importer.objects.filter(version=run.version_id).exists()


def fetched_files(run: Run) -> QuerySet[OutputFile]:
    return outputs_under(run, _FOLDER)


def gather_import(attempt: Attempt) -> bool:
    """Outside any transaction, once the replicas are gone. Returns whether the attempt may now be ended."""
    if attempt.outcome == Attempt.Outcome.SUCCEEDED and is_import(attempt.run):
        with suppress(Refused):  # Ending the attempt meets it again, and tells it.
            return gather_more(attempt).is_sealed
    return True


def gather_more(attempt: Attempt) -> Tree:
    """The tree has the attempt's id, so that any worker can go on with it. It is sealed once it is whole."""
    organization_id = attempt.run.project.organization_id
    tree: Tree = Tree.objects.get_or_create(pk=attempt.pk, organization_id=organization_id)[0]
    if tree.is_sealed:
        return tree
    rows = fetched_files(attempt.run).order_by("path").values_list("path", "sha256", "size", "executable")
    following = [
        FileEntry(path.removeprefix(_FOLDER), sha256, size, executable)
        for path, sha256, size, executable in rows[tree.file_count : tree.file_count + FILES_A_LOOK]
    ]
    for batch in batches(following):
        tree = add_files(tree, batch)
    return seal(tree) if len(following) < FILES_A_LOOK else tree
