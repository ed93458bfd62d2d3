"""`runyard exec`. Importing this adds it to the app."""

from typing import Annotated

import typer
from typer import Argument, Option

from runyard.cli.app import Project, Run, app


@app.command("exec")
def execute(
    run: Run,
    command: Annotated[
        list[str] | None, Argument(metavar="[-- COMMAND...]", help="A shell by default.")
    ] = None,
    replica: Annotated[
        str | None, Option(metavar="NAME", help="Such as worker-1; the first by default.")
    ] = None,
    no_terminal: Annotated[bool, Option("--no-terminal", "-T", help="Use pipes even at a terminal.")] = False,
    project: Project = None,
) -> None:
    """Run a command in a replica of a live run. Exits with the command's code."""
    from runyard.cli.exec_session import run_in_replica

    raise typer.Exit(run_in_replica(run, command or [], replica, project, no_terminal=no_terminal))
