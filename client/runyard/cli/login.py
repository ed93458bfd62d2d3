import os
from pathlib import Path

from runyard.cli.api import Api
from runyard.cli.credentials import (
    VARIABLES,
    Credentials,
    checked_token,
    read_credentials,
    save_credentials,
    server_address,
)
from runyard.cli.errors import Failure
from runyard.cli.prompts import ask
from runyard.cli.terminal import note, print_json, say


def log_in(
    url: str | None, token: str | None, project: str | None, source: Path | None, *, as_json: bool
) -> None:
    if source:
        given = read_credentials(source)
        url, token, project = url or given.url, token or given.token, project or given.project
    url = url or os.environ.get("RUNYARD_URL")
    url = server_address(url or ask("The server's address:", unanswered="Name the server: runyard login URL"))
    if not token:
        note(f"Sign in at {url} and make a token under Settings > Tokens.")
        token = ask("Token:", hidden=True, unanswered="No token was given. Pass --token, or pipe it in.")
    token = checked_token(token)

    api = Api(Credentials(url, token))
    me = api.get("/me")
    if not me.keys() >= {"email", "projects"}:
        raise api.not_runyard()
    project = _choose_project([each["path"] for each in me["projects"]], project)
    path = save_credentials(Credentials(url, token, project))

    if as_json:
        print_json(me)
    else:
        say(f"Logged in to {url} as {me['email']}, in the project {project}.")
    note(f"The token is saved in {path}.", "dim")
    for name, saved in zip(VARIABLES, (url, token, project), strict=True):
        if (os.environ.get(name) or saved) != saved:
            note(f"{name} is set, and overrides what was saved.", "yellow")


def _choose_project(paths: list[str], chosen: str | None) -> str:
    if not paths:
        raise Failure("This token sees no project. Ask an admin to add you to one.")
    choices = f"Choose one with --project: {', '.join(paths)}."
    if not chosen:
        if len(paths) == 1:
            return paths[0]
        numbered = {str(number): path for number, path in enumerate(paths, 1)}
        for number, path in numbered.items():
            note(f"{number:>3}  {path}")
        answer = ask("Which project?", unanswered=f"There are several projects. {choices}")
        chosen = numbered.get(answer, answer)
    for path in paths:
        if chosen in (path, path.partition("/")[2]):
            return path
    raise Failure(f'This token sees no project "{chosen}". {choices}')
