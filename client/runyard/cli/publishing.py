"""Listing a job in the Job Store, and taking it out."""

import re
import sys
from urllib.parse import quote

from runyard.cli.api import Api, Json
from runyard.cli.errors import Failure
from runyard.cli.terminal import note, print_fields, print_json, say


def publish_job(api: Api, target: str, choices: Json, *, dry_run: bool, as_json: bool) -> None:
    job_id, version = _find(api, target)
    body = {name: value for name, value in {**choices, "version": version}.items() if value is not None}
    reply = api.call("POST", f"/jobs/{job_id}/publish{'/preview' if dry_run else ''}", json=body)
    for warning in reply["warnings"]:
        note(warning, "yellow")
    if as_json:
        print_json(reply)
    elif dry_run:
        _show_preview(reply)
    else:
        _announce(reply)


def withdraw_template(api: Api, slug: str) -> None:
    with api.stream("POST", f"/templates/{quote(slug, safe='')}/withdraw"):
        say(f"Withdrew {slug}. Runs and imports that were made from it stay as they are.")


def _find(api: Api, target: str) -> tuple[str, int | None]:
    """A job's name may itself end in @2."""
    readings: list[tuple[str, int | None]] = [(target, None)]
    if numbered := re.fullmatch(r"(.+)@([0-9]{1,9})", target):
        readings.append((numbered[1], int(numbered[2])))
    for name, version in readings:
        if name and (jobs := api.get("/jobs", project=api.project, name=name)["results"]):
            return jobs[0]["id"], version
    raise Failure(f"The project has no job {readings[-1][0]!r}. To see its jobs, run: runyard jobs list")


def _show_preview(preview: Json) -> None:
    keys = ("title", "summary", "category", "framework", "hardware", "publisher", "audience")
    fields = [(key.capitalize(), [preview[key]]) for key in keys]
    paths = [file["path"] for file in preview["files"]]
    print_fields([*fields, ("Required secrets", preview["secrets"]), ("Files", paths)], sys.stdout)


def _announce(template: Json) -> None:
    audience = "your organization" if template["audience"] == "organization" else "the whole installation"
    if not template["withdrawn_at"]:
        say(f"{template['slug']} lists version {template['version']} for {audience}: {template['url']}")
    if template["review"] and template["review"]["state"] == "pending":
        say("What you published awaits an instance admin's review for the whole installation.")
    if not template["changed"]:
        note("Nothing has changed since it was last published.")
    if template["secrets"]:
        note(f"A launcher's project needs its own {', '.join(template['secrets'])}.")
