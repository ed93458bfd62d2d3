"""Names of clusters, groups and environments. They stand in addresses, job files and commands."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from django.db import IntegrityError, models, transaction

from accounts.errors import Conflict, Problem

LOCAL = "local"
NAME_RULE = "Use up to 63 lower-case letters, digits, - and _, and start with a letter or a digit."


def name_problems(name: str) -> Iterator[Problem]:
    if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,62}", name):
        yield Problem("This cannot be a name.", "name", NAME_RULE)


def new_name_problems(name: str) -> Iterator[Problem]:
    yield from name_problems(name)
    if name == LOCAL:
        yield Problem(f"The name {LOCAL} is kept for the server's own machine.", "name", "Choose another.")


@contextmanager
def claiming(name: str, model: type[models.Model]) -> Iterator[None]:
    """A transaction that creates a row of this name."""
    try:
        with transaction.atomic():
            yield
    except IntegrityError:
        message = f"There is a {model._meta.verbose_name} named {name} already."
        raise Conflict.because(message, field="name", cure="Choose another name.") from None
