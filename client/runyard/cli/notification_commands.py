"""The commands about webhooks and e-mail. Importing this adds them to the app."""

from enum import Enum
from typing import Annotated

import typer
from typer import Argument, Option

from runyard.cli.app import AsJson, Project, app, connect

webhooks = typer.Typer(
    help="The project's webhooks; for its admins.", no_args_is_help=True, rich_markup_mode=None
)
app.add_typer(webhooks, name="webhooks")
email = typer.Typer(
    help="What you get by e-mail, of your own runs.", no_args_is_help=True, rich_markup_mode=None
)
app.add_typer(email, name="email")


class Topic(str, Enum):
    ended = "ended"
    stalled = "stalled"
    nan_loss = "nan_loss"


Name = Annotated[str, Argument(metavar="NAME")]
Topics = Annotated[list[Topic] | None, Option("--on", help="Only this topic, not all; may be repeated.")]
Limit = Annotated[int, Option(min=1, metavar="N", help="At most so many.")]


def _values(topics: list[Topic] | None) -> list[str]:
    return [each.value for each in topics or Topic]


@webhooks.command("list")
def list_webhooks(project: Project = None, as_json: AsJson = False) -> None:
    """Each webhook, with its state."""
    from runyard.cli import notifications

    notifications.list_webhooks(connect(project), as_json=as_json)


@webhooks.command("set")
def set_webhook(
    name: Name,
    url: Annotated[str, Argument(metavar="ADDRESS")],
    topics: Topics = None,
    project: Project = None,
    as_json: AsJson = False,
) -> None:
    """Add or replace one. A new one's signing secret is printed, this once."""
    from runyard.cli import notifications

    notifications.set_webhook(connect(project), name, url, _values(topics), as_json=as_json)


@webhooks.command("new-secret")
def replace_secret(name: Name, project: Project = None, as_json: AsJson = False) -> None:
    """Replace one's signing secret, and print the new one."""
    from runyard.cli import notifications

    notifications.replace_secret(connect(project), name, as_json=as_json)


@webhooks.command("test")
def send_test(name: Name, project: Project = None, as_json: AsJson = False) -> None:
    """Send one a test. Exits 0 only if it is taken."""
    from runyard.cli import notifications

    notifications.send_test(connect(project), notifications.webhook_path(name), as_json=as_json)


@webhooks.command("deliveries")
def list_deliveries(name: Name, limit: Limit = 20, project: Project = None, as_json: AsJson = False) -> None:
    """One's last deliveries, with their errors."""
    from runyard.cli import notifications

    notifications.list_deliveries(connect(project), notifications.webhook_path(name), limit, as_json=as_json)


@webhooks.command("delete")
def delete_webhook(name: Name, project: Project = None) -> None:
    """Delete one. What waits for it is not sent."""
    from runyard.cli import notifications

    notifications.delete_webhook(connect(project), name)


@email.command("show")
def show_mail(as_json: AsJson = False) -> None:
    """What you have chosen."""
    from runyard.cli import notifications

    notifications.mail(connect(None), None, as_json=as_json)


@email.command("set")
def choose_mail(topics: Topics = None, as_json: AsJson = False) -> None:
    """Get e-mail."""
    from runyard.cli import notifications

    notifications.mail(connect(None), _values(topics), as_json=as_json)


@email.command("off")
def stop_mail(as_json: AsJson = False) -> None:
    """Get no e-mail."""
    from runyard.cli import notifications

    notifications.mail(connect(None), [], as_json=as_json)


@email.command("test")
def send_test_mail(as_json: AsJson = False) -> None:
    """Send yourself a test. Exits 0 only if the mail server takes it."""
    from runyard.cli import notifications

    notifications.send_test(connect(None), notifications.MAIL_PATH, as_json=as_json)


@email.command("deliveries")
def list_mails(limit: Limit = 20, as_json: AsJson = False) -> None:
    """Your last e-mails, with their errors."""
    from runyard.cli import notifications

    notifications.list_deliveries(connect(None), notifications.MAIL_PATH, limit, as_json=as_json)
