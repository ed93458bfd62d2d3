"""Bringing an installation's data up to date, and setting up a new one."""

import json
from contextlib import suppress
from pathlib import Path

from django.conf import settings
from django.core.management import call_command
from django.db import connection, transaction
from django.db.migrations.executor import MigrationExecutor

from accounts.actions.installation import create_first_admin
from accounts.actions.sign_in import create_sign_in_link
from accounts.actions.tokens import create_token
from accounts.models import User
from compute.actions import create_local_group
from jobstore.builtin import list_builtin_templates
from runyard_server.home import write_private


def admin_file() -> Path:
    return Path(settings.HOME, "admin.json")


def migrate() -> None:
    # The command takes its time even when there is nothing to do.
    executor = MigrationExecutor(connection)
    if executor.migration_plan(executor.loader.graph.leaf_nodes()):
        call_command("migrate", verbosity=0, skip_checks=True)


@transaction.atomic
def set_up() -> None:
    list_builtin_templates()
    if User.objects.exists():
        # The address may differ from the last start's. The file is the admin's to delete.
        with suppress(FileNotFoundError):
            _write_admin_file(json.loads(admin_file().read_text()))
        return
    admin, project = create_first_admin()
    create_local_group(project.organization)
    _, token = create_token(admin, project.organization, admin_file().name)
    _write_admin_file({"token": token, "project": project.path})


def _write_admin_file(fields: dict[str, str]) -> None:
    write_private(admin_file(), json.dumps({**fields, "url": settings.PUBLIC_URL}, indent=2) + "\n")


def first_admin() -> User | None:
    return User.objects.filter(is_instance_admin=True, is_active=True).order_by("created_at").first()


def sign_in_url(user: User) -> str:
    return f"{settings.PUBLIC_URL}{create_sign_in_link(user)}"
