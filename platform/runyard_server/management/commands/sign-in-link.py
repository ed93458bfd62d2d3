from typing import Any

from django.conf import settings
from django.core.management import BaseCommand, CommandError, CommandParser
from django.db import DatabaseError

from accounts.models import User
from compute.backends.local.plans import address_file
from runyard_server import installation
from runyard_server.outages import absent_service


class Command(BaseCommand):
    help = "Print a link that signs someone in once, without a password."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("email", nargs="?", help="by default the first instance admin")
        parser.add_argument("--home", metavar="DIR", help="as given to `up`")

    def handle(self, *, email: str | None, **options: Any) -> None:
        try:
            user = User.objects.filter(email=email.lower()).first() if email else installation.first_admin()
            settings.PUBLIC_URL = settings.PUBLIC_URL or address_file().read_text()
        except (DatabaseError, FileNotFoundError) as error:
            raise CommandError(_explain(error)) from None
        if user is None:
            raise CommandError(
                f"No account has the address {email}." if email else "There is no instance admin."
            )
        self.stdout.write(installation.sign_in_url(user))


def _explain(error: Exception) -> str:
    if absent_service(error):
        return "The database of RUNYARD_DATABASE_URL does not answer."
    if settings.DATABASE_URL and isinstance(error, DatabaseError):
        return "There is no installation in the database of RUNYARD_DATABASE_URL. Run `setup` or `up` first."
    return f"There is no installation in {settings.HOME}. See --home."
