"""Secrets whose values stood in a job file. They belong in the project's secret store, and nowhere else."""

import json
import re

from django.db import transaction

from accounts.actions.secrets import reveal_secrets, set_secret
from accounts.errors import Problem, Refused
from accounts.models import Project, User
from jobstore.spec import JobFile, Supplied, read_job_file
from jobstore.spec.credentials import MIN_TELLING_LENGTH

BLANK = "<secret>"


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


def without_secrets(text: str, file: JobFile) -> str:
    """The text with a placeholder for each value or, if one is spelt in some other way, the job as YAML."""
    blanked = text
    for name, value in sorted(file.secrets.items(), key=lambda item: -len(item[1])):
        spellings = {value, value.replace("'", "''"), json.dumps(value)[1:-1]}
        pattern = "|".join(map(re.escape, sorted(spellings, key=len, reverse=True)))
        if len(value) >= MIN_TELLING_LENGTH:
            blanked = re.sub(pattern, BLANK, blanked)
        else:
            after_name = rf"({re.escape(name)}[\"']?[\s,]*(?:\"?value\"?)?[:=]\s*[\"']?)(?:{pattern})(?!\w)"
            blanked = re.sub(after_name, rf"\1{BLANK}", blanked, flags=re.IGNORECASE)
    return blanked if _has_none(blanked, file) else file.spec.to_yaml()


def _has_none(blanked: str, file: JobFile) -> bool:
    if not file.secrets:
        return True
    try:
        return not read_job_file(blanked, supplied=Supplied(command=file.spec.command)).secrets
    except Refused:
        return False
