"""The commands about a project's environments. Importing this adds them to the app."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from runyard.cli.app import AsJson, Project, app, connect

commands = typer.Typer(help="The project's own environments.", no_args_is_help=True, rich_markup_mode=None)
app.add_typer(commands, name="environment")

Name = Annotated[str, Argument(metavar="NAME")]


@commands.command("list")
def list_environments(project: Project = None, as_json: AsJson = False) -> None:
    """The project's own, and the bases to build on."""
    from runyard.cli import environments

    environments.list_environments(connect(project), as_json=as_json)


@commands.command("set")
def set_environment(
    name: Name,
    packages: Annotated[list[str] | None, Argument(metavar="[PACKAGE]...")] = None,
    base: Annotated[str, Option(metavar="NAME", help="One of the installation's; python by default.")] = "",
    image: Annotated[str, Option("--image", metavar="IMAGE", help="Instead of a base.")] = "",
    file: Annotated[
        Path | None,
        Option("--requirements", "-r", exists=True, dir_okay=False, help="A requirements.txt."),
    ] = None,
    project: Project = None,
    as_json: AsJson = False,
) -> None:
    """Define or replace one."""
    from runyard.cli import environments

    requirements = [*(environments.requirements_in(file) if file else ()), *(packages or ())]
    content = {"base": base, "image": image, "requirements": requirements}
    environments.set_environment(connect(project), name, content, as_json=as_json)


@commands.command("delete")
def delete_environment(name: Name, project: Project = None) -> None:
    """Delete one. Its runs keep what they were launched with."""
    from runyard.cli import environments

    environments.delete_environment(connect(project), name)
