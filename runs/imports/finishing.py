"""Turning what an import's run fetched into a version of its dataset."""

from typing import Annotated

from django.db import transaction
from pydantic import BaseModel, Field, ValidationError

from accounts.access import require_role
from accounts.errors import Refused
from accounts.models import Role
from compute.backends.base import Unreachable
from runs.imports.gathering import fetched_files, gather_more, is_import
from runs.imports.importer import receipt
from runs.lifecycle.states import record
from runs.models import Attempt, Event, Run
from runs.models.imports import IMPORT_FAILED
from storage.datasets import version_of
from storage.downloads import text_of
from storage.errors import StoreUnavailable
from storage.models.datasets import DatasetVersion, Origin, OriginKind
from storage.models.trees import Tree
from storage.versions import check_naming

_Text = Annotated[str, Field(pattern=r"^[^\x00]*$")]


class _Receipt(BaseModel):
    files: int = 0
    size: int = 0
    fingerprint: str = ""
    details: dict[_Text, _Text] = {}
    error: _Text = ""


def finish_import(run: Run, attempt: Attempt) -> None:
    """In the transaction that ends the attempt, so it happens once. It may change the attempt's outcome."""
    if not is_import(run):
        return
    try:
        told = _receipt_of(run)
        if attempt.outcome == Attempt.Outcome.SUCCEEDED:
            attempt.message = f"It made the dataset {_make_version(run, attempt, told)}."
        elif attempt.cause == "command" and told.error:
            attempt.cause, attempt.message = IMPORT_FAILED, told.error[:2000]
    except StoreUnavailable as outage:
        raise Unreachable(str(outage)) from None
    except Refused as refusal:
        Tree.objects.filter(pk=attempt.pk).delete()  # what was gathered
        why = " ".join(problem.message for problem in refusal.problems)
        attempt.outcome, attempt.cause = Attempt.Outcome.FAILED, IMPORT_FAILED
        attempt.message = f"No version was made. {why}"


def _receipt_of(run: Run) -> _Receipt:
    file = run.outputs.filter(path=f"output/{receipt.NAME}").first()
    text = text_of(run.project.organization_id, file.entry) if file else None
    try:
        return _Receipt.model_validate_json(text or "")
    except ValidationError:
        return _Receipt()


@transaction.atomic
def _make_version(run: Run, attempt: Attempt, told: _Receipt) -> DatasetVersion:
    values = {key: str(value) for key, value in run.parameters.items()}
    if not run.created_by or values.get("kind") not in OriginKind.values:
        raise Refused.because("Whoever started the import has left, or its parameters were changed.")
    require_role(run.created_by, run.project, Role.MEMBER)
    check_naming(name := values.get("dataset", ""))
    while not (tree := gather_more(attempt)).is_sealed:
        pass  # Most often it is whole by now.
    tally = receipt.tally(tree.files.values_list("path", "size").iterator())
    if tally != told.model_dump(include=set(tally)):
        lack = f"Only {tally['files']:,} of {told.files:,} files were" if told.files else "Not all files were"
        raise Refused.because(f"{lack} stored whole. The run's warnings, under Events, say which and why.")
    details = {key: values[key] for key in ("ref", "folder", "connection") if key in values} | told.details
    origin = Origin(values["kind"], values.get("source", ""), run_id=run.pk, details=details)
    version = version_of(tree, run.project, name, run.created_by, origin, "")
    if left_out := details.get("left_out"):
        record(run, Event.Kind.WARNING, f"A dataset holds only files, so this was left out: {left_out}.")
    fetched_files(run).delete()  # so that deleting the version frees its storage
    return version
