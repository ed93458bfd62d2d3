"""Starting the import of a dataset, and following its run."""

import secrets

from runyard.cli import launching
from runyard.cli.api import Api, Json
from runyard.cli.terminal import note
from runyard.cli.transfers import PATIENCE_SECONDS


def import_dataset(api: Api, body: Json, *, detach: bool, as_json: bool) -> bool:
    """Whether it succeeded or, if detached, began."""
    headers = {"Idempotency-Key": secrets.token_hex(16)}
    run = api.patiently(
        lambda: api.call("POST", "/dataset-imports", {"project": api.project}, json=body, headers=headers),
        PATIENCE_SECONDS,
    )
    if detach:
        launching.announce(run, as_json=as_json)
        return True
    if launching.follow(api, run, as_json=as_json)["state"] != "succeeded":
        return False
    events = api.listing(f"/runs/{run['id']}/events")["results"]
    for event in events:
        if event["kind"] == "warning" or event["state"] == "succeeded":
            note(event["message"], "yellow" if event["kind"] == "warning" else "")
    return True
