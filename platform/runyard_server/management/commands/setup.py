import logging
import time
from typing import Any

from django.core.exceptions import ValidationError
from django.core.management import BaseCommand, CommandError, CommandParser
from django.core.validators import validate_email

from runyard_server import installation
from runyard_server.database import WAIT_SECONDS
from storage.stores import file_store

logger = logging.getLogger(__name__)


class Command(BaseCommand):
    help = "Set up or upgrade a production installation. It is safe to repeat, and to run twice at once."
    requires_system_checks: list[str] = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "--admin-email",
            default=installation.ADMIN_EMAIL,
            metavar="E",
            help=f"of a new installation's first instance admin ({installation.ADMIN_EMAIL})",
        )

    def handle(self, *, admin_email: str, **options: Any) -> None:
        try:
            validate_email(admin_email)
        except ValidationError:
            raise CommandError(f"--admin-email: {admin_email!r} is not an email address.") from None
        _wait_for_storage()
        admin = installation.set_up(admin_email=admin_email, with_local_group=False)
        logger.info("The installation is up to date")
        if admin:
            self.stdout.write(f"Sign in as {admin.email} (this link works once):")
            self.stdout.write(f"  {installation.sign_in_url(admin)}")


def _wait_for_storage() -> None:
    deadline = time.monotonic() + WAIT_SECONDS
    while True:
        try:
            return file_store().check()
        except Exception as error:
            if time.monotonic() > deadline:
                raise CommandError(f"Cannot use the storage of RUNYARD_STORAGE_URL: {error}") from None
            logger.warning("Waiting for the storage: %s", error)
            time.sleep(3)
