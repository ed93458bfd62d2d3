"""A project's S3 connections."""

import os
from urllib.parse import quote

from runyard.cli.api import Api
from runyard.cli.errors import Failure
from runyard.cli.prompts import ask
from runyard.cli.terminal import print_json, print_table, say

_KEY_VARIABLES = {"access_key": "AWS_ACCESS_KEY_ID", "secret_key": "AWS_SECRET_ACCESS_KEY"}


def list_connections(api: Api, *, as_json: bool) -> None:
    listing = api.listing("/connections", project=api.project)
    if as_json:
        print_json(listing)
    elif listing["results"]:
        rows = [[each["name"], each["endpoint"] or "AWS", each["region"]] for each in listing["results"]]
        print_table(["NAME", "ENDPOINT", "REGION"], rows)
    else:
        say("The project has no connections. Add one with: runyard connections set NAME")


def set_connection(api: Api, name: str, endpoint: str, region: str, *, as_json: bool) -> None:
    if os.environ.get("AWS_SESSION_TOKEN"):
        raise Failure("AWS_SESSION_TOKEN is set, so these keys will expire. A connection needs lasting ones.")
    keys = {
        field: os.environ.get(variable)
        or ask(f"{field.replace('_', ' ').capitalize()}:", unanswered=f"Set {variable}.", hidden=True)
        for field, variable in _KEY_VARIABLES.items()
    }
    body = {"endpoint": endpoint, "region": region, **keys}
    saved = api.call("PUT", _path(name), {"project": api.project}, json=body)
    if as_json:
        print_json(saved)
    else:
        say(f"Saved the connection {saved['name']}, to {saved['endpoint'] or 'AWS'} in {saved['region']}.")


def delete_connection(api: Api, name: str) -> None:
    api.call("DELETE", _path(name), {"project": api.project})
    say(f"Deleted the connection {name}.")


def _path(name: str) -> str:
    return f"/connections/{quote(name, safe='')}"
