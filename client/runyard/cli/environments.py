import re
from pathlib import Path
from urllib.parse import quote

from runyard.cli.api import Api, Json
from runyard.cli.errors import Failure
from runyard.cli.terminal import note, print_json, print_table, say


def requirements_in(file: Path) -> list[str]:
    try:
        lines = file.read_text(encoding="utf-8-sig").splitlines()
    except UnicodeDecodeError:
        raise Failure(f"{file} is not UTF-8 text. Save it as that, and try again.") from None
    return [text for line in lines if (text := re.sub(r"(^|\s)#.*", "", line).strip())]


def list_environments(api: Api, *, as_json: bool) -> None:
    listing = api.listing("/project-environments", project=api.project)
    if as_json:
        print_json(listing)
        return
    if listing["results"]:
        rows = (
            [each["name"], each["image"] or each["base"], str(len(each["requirements"]))]
            for each in listing["results"]
        )
        print_table(["NAME", "FROM", "PACKAGES"], rows)
    else:
        note("The project has none of its own. To define one: runyard environment set NAME PACKAGE...")
    shared = ", ".join(each["name"] for each in api.get("/environments")["results"])
    note(f"Every project also has {shared}.", "dim")


def set_environment(api: Api, name: str, content: Json, *, as_json: bool) -> None:
    environment = api.call("PUT", _path(name), {"project": api.project}, json=content)
    if as_json:
        print_json(environment)
    else:
        say(f"Saved {name}. To use it, write in a job file: environment: {name}")


def delete_environment(api: Api, name: str) -> None:
    api.call("DELETE", _path(name), {"project": api.project})
    say(f"Deleted {name}.")


def _path(name: str) -> str:
    return f"/project-environments/{quote(name, safe='')}"
