"""Secrets whose values stood in a job file. They belong in the project's secret store, and nowhere else."""

import json
import re

from django.db import transaction

from accounts.actions.secrets import reveal_secrets, set_secret
from accounts.errors import Problem, Refused
from accounts.models import Project, User
from jobstore.spec import JobFile, Supplied
from jobstore.spec.credentials import BLANK, MIN_TELLING_LENGTH, blanked
from jobstore.spec.files import NOTHING_SUPPLIED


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
