"""Webhooks and e-mail."""

import time
from urllib.parse import quote

from runyard.cli.api import Api, Json
from runyard.cli.errors import Failure
from runyard.cli.terminal import Cell, note, print_json, print_table, say
from runyard.cli.wording import local_time

MAIL_PATH = "/email-notifications"
TEST_SECONDS, POLL_SECONDS = 60, 0.2
_STYLES = {"working": "green", "delivered": "green", "retrying": "yellow", "failing": "red", "failed": "red"}


def webhook_path(name: str) -> str:
    return f"/webhooks/{quote(name, safe='')}"


def list_webhooks(api: Api, *, as_json: bool) -> None:
    listing = api.listing("/webhooks", project=api.project)
    if as_json:
        print_json(listing)
    elif not listing["results"]:
        say("The project has no webhooks.")
    else:
        rows: list[list[Cell]] = [
            [each["name"], _state(each), ", ".join(each["topics"]), each["url"]]
            for each in listing["results"]
        ]
        print_table(["NAME", "STATE", "TOPICS", "ADDRESS"], rows)


def set_webhook(api: Api, name: str, url: str, topics: list[str], *, as_json: bool) -> None:
    body = {"url": url, "topics": topics}
    _print_webhook(api.call("PUT", webhook_path(name), {"project": api.project}, json=body), as_json)


def replace_secret(api: Api, name: str, *, as_json: bool) -> None:
    _print_webhook(api.call("POST", f"{webhook_path(name)}/secret", {"project": api.project}), as_json)


def delete_webhook(api: Api, name: str) -> None:
    api.call("DELETE", webhook_path(name), {"project": api.project})
    say(f"Deleted {name}.")


def mail(api: Api, topics: list[str] | None, *, as_json: bool) -> None:
    """Sets the topics, if any list is given."""
    chosen = api.get(MAIL_PATH) if topics is None else api.call("PUT", MAIL_PATH, json={"topics": topics})
    if as_json:
        print_json(chosen)
    else:
        say(f"{chosen['email']} gets: {', '.join(chosen['topics']) or 'nothing'}.")
    if not chosen["has_mail_server"]:
        note("This installation has no mail server, so it sends no e-mail.", "yellow")


def send_test(api: Api, path: str, *, as_json: bool) -> None:
    test, deadline = (
        api.call("POST", f"{path}/test", {"project": api.project}),
        time.monotonic() + TEST_SECONDS,
    )
    while test["state"] == "waiting" and time.monotonic() < deadline:
        time.sleep(POLL_SECONDS)
        latest = api.get(f"{path}/deliveries", project=api.project)["results"]
        test = next((each for each in latest if each["id"] == test["id"]), test)
    if as_json:
        print_json(test)
    if test["state"] != "delivered":
        raise Failure(test["error"] or f"The server has not tried it within {TEST_SECONDS} seconds.")
    if not as_json:
        say("The test was delivered.")


def list_deliveries(api: Api, path: str, limit: int, *, as_json: bool) -> None:
    listing = api.listing(f"{path}/deliveries", limit, project=api.project)
    if as_json:
        print_json(listing)
    elif not listing["results"]:
        say("Nothing was sent of late.")
    else:
        print_table(["TIME", "STATE", "TRIES", "WHAT", "ERROR"], map(_delivery_row, listing["results"]))


def _delivery_row(delivery: Json) -> list[Cell]:
    when = f"{local_time(delivery['created_at']):%Y-%m-%d %H:%M}"
    return [when, _state(delivery), str(delivery["tries"]), delivery["summary"], delivery["error"]]


def _print_webhook(webhook: Json, as_json: bool) -> None:
    if as_json:
        print_json(webhook)
        return
    note(f"{webhook['name']} gets: {', '.join(webhook['topics'])}.")
    if "secret" in webhook:
        note("Its signing secret is shown only now:")
        say(webhook["secret"])


def _state(row: Json) -> Cell:
    return row["state"], _STYLES.get(row["state"], "")
