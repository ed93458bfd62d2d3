"""`runyard open`. Importing this adds it to the app."""

from typing import Annotated

from typer import Argument, Option

from runyard.cli.app import AsJson, Project, Run, app, connect


@app.command("open")
def open_(
    run: Run,
    port: Annotated[
        int | None, Argument(metavar="[PORT]", min=1, max=65535, help="Needed if the run has several.")
    ] = None,
    print_only: Annotated[bool, Option("--print", help="Print the link, and start no browser.")] = False,
    project: Project = None,
    as_json: AsJson = False,
) -> None:
    """Open a run's port, such as a notebook's, in the browser."""
    from runyard.cli.ports import open_port

    open_port(connect(project), run, port, in_browser=not print_only, as_json=as_json)
