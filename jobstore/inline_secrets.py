"""Secrets whose values stood in a job file. They belong in the project's secret store, and nowhere else."""

import hashlib
import io
import json
import re
from dataclasses import replace

from django.db import transaction

from accounts.actions.secrets import reveal_secrets, set_secret
from accounts.errors import Problem, Refused
from accounts.models import Project, User
from jobstore.spec import JobFile, Supplied
from jobstore.spec.credentials import BLANK, MIN_TELLING_LENGTH, blanked
from jobstore.spec.files import NOTHING_SUPPLIED
from storage.blobs import erase_blob, store_blob
from storage.manifest import FileEntry
from storage.models import Snapshot
from storage.references import is_referenced


def check_inline_secrets(project: Project, file: JobFile) -> dict[str, str]:
    """Returns those that the project lacks. Other jobs rely on the ones that it has."""
    stored = reveal_secrets(project, file.secrets)
    if differing := [name for name, value in stored.items() if value != file.secrets[name]]:
        cure = "Take the value out of the file to use the project's, or replace it in Settings, Secrets."
        raise Refused(
            Problem(f"The project already has another value for the secret {name}.", "secrets", cure)
            for name in differing
        )
    return {name: value for name, value in file.secrets.items() if name not in stored}


@transaction.atomic
def keep_inline_secrets(project: Project, file: JobFile, *, actor: User) -> None:
    if file.secrets:
        Project.objects.select_for_update(no_key=True).get(pk=project.pk)
        for name, value in check_inline_secrets(project, file).items():
            set_secret(project, name, value, actor=actor)


def without_secrets(text: str, file: JobFile, supplied: Supplied = NOTHING_SUPPLIED) -> str:
    """The text with a placeholder for each value or, if one is spelt in some other way, the job as YAML."""
    copy, found = text, set()
    for name, value in sorted(file.secrets.items(), key=lambda item: -len(item[1])):
        spellings = {value, value.replace("'", "''"), json.dumps(value)[1:-1]}
        pattern = "|".join(map(re.escape, sorted(spellings, key=len, reverse=True)))
        if len(value) >= MIN_TELLING_LENGTH:
            copy, count = re.subn(pattern, BLANK, copy)
        else:
            after_name = rf"({re.escape(name)}[\"']?[\s,]*(?:\"?value\"?)?[:=]\s*[\"']?)(?:{pattern})(?!\w)"
            copy, count = re.subn(after_name, rf"\1{BLANK}", copy, flags=re.IGNORECASE)
        if count or any(value in given for given in (supplied.command or "", *supplied.variables.values())):
            found.add(value)
    return blanked(copy) if found == set(file.secrets.values()) else file.spec.to_yaml()


def with_copies_blanked(
    organization_id: str, files: list[FileEntry], text: str, blanked: str
) -> list[FileEntry]:
    """A job file mostly lies among its code. `blanked` replaces each copy, whose upload is erased."""
    found = {file.sha256 for file in files} & _hashes_as_saved(text) if blanked != text else set()
    if not found:
        return files
    content = blanked.encode()
    store_blob(organization_id, sha256 := hashlib.sha256(content).hexdigest(), io.BytesIO(content))
    for copy in found:
        if not _is_in_use(organization_id, copy):
            erase_blob(organization_id, copy)
    return [
        replace(file, sha256=sha256, size=len(content)) if file.sha256 in found else file for file in files
    ]


def _hashes_as_saved(text: str) -> set[str]:
    """Reading a file as text may have changed its line ends, and dropped its first and last marks."""
    plain = text.removeprefix("\ufeff").replace("\r\n", "\n")
    bodies = [body.replace("\n", end) for body in (plain, plain + "\n") for end in ("\n", "\r\n", "\r")]
    saved = (mark + body for body in (text, *bodies) for mark in ("", "\ufeff"))
    return {hashlib.sha256(each.encode()).hexdigest() for each in saved}


def _is_in_use(organization_id: str, sha256: str) -> bool:
    """A version never changes, even one that holds a secret."""
    return Snapshot.objects.filter(
        organization_id=organization_id, manifest__icontains=sha256
    ).exists() or is_referenced(organization_id, sha256)
