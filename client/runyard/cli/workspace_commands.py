"""The commands about workspaces. Importing this adds them to the app."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from runyard.cli.app import AsJson, Project, app, connect

workspace = typer.Typer(help="Shared, writable folders.", no_args_is_help=True, rich_markup_mode=None)
app.add_typer(workspace, name="workspace")

Name = Annotated[str, Argument(metavar="NAME")]
Directory = Annotated[Path, Argument(metavar="DIR")]


@workspace.command()
def create(
    name: Name,
    group: Annotated[
        str | None, Option("--group", metavar="G", help="Start on this group's cluster.")
    ] = None,
    size: Annotated[str | None, Option("--size", metavar="SIZE", help="Of its claim, such as 200Gi.")] = None,
    project: Project = None,
    as_json: AsJson = False,
) -> None:
    """Make an empty one."""
    from runyard.cli import workspaces

    workspaces.create(connect(project), name, group, size, as_json=as_json)


@workspace.command("list")
def list_workspaces(project: Project = None, as_json: AsJson = False) -> None:
    """Each one, with its cluster and use."""
    from runyard.cli import workspaces

    workspaces.list_all(connect(project), as_json=as_json)


@workspace.command("ls")
def list_files(
    name: Name,
    path: Annotated[str, Argument(metavar="[FOLDER]")] = "",
    recursive: Annotated[bool, Option("--recursive", "-r", help="With all that its folders hold.")] = False,
    project: Project = None,
    as_json: AsJson = False,
) -> None:
    """The files of one."""
    from runyard.cli import workspaces

    workspaces.list_files(connect(project), name, path, recursive=recursive, as_json=as_json)


@workspace.command()
def upload(name: Name, folder: Directory, project: Project = None, as_json: AsJson = False) -> None:
    """Copy what a folder holds into one. Nothing is deleted."""
    from runyard.cli import workspace_transfers

    workspace_transfers.upload(connect(project), name, folder, as_json=as_json)


@workspace.command()
def download(name: Name, folder: Directory, project: Project = None, as_json: AsJson = False) -> None:
    """Copy what one holds into a folder. Nothing is deleted."""
    from runyard.cli import workspace_transfers

    workspace_transfers.download(connect(project), name, folder, as_json=as_json)


@workspace.command()
def sync(
    name: Name,
    folder: Directory,
    watch: Annotated[bool, Option("--watch", help="Go on until Ctrl-C.")] = False,
    allow_deletions: Annotated[
        bool, Option("--allow-deletions", help="Pass deletions on even if most files have gone.")
    ] = False,
    reset: Annotated[
        bool, Option("--reset", help="Forget the last sync: merge both sides, and delete nothing.")
    ] = False,
    project: Project = None,
    as_json: AsJson = False,
) -> None:
    """Bring one and a folder in step, both ways. No edit is lost."""
    from runyard.cli import workspace_sync

    workspace_sync.sync(
        connect(project),
        name,
        folder,
        watch=watch,
        allow_deletions=allow_deletions,
        reset=reset,
        as_json=as_json,
    )


@workspace.command("rm")
def remove_files(
    name: Name,
    paths: Annotated[list[str], Argument(metavar="PATH...")],
    recursive: Annotated[bool, Option("--recursive", "-r", help="Folders too, with all they hold.")] = False,
    project: Project = None,
) -> None:
    """Delete files of one."""
    from runyard.cli import workspaces

    workspaces.remove_files(connect(project), name, paths, recursive=recursive)


@workspace.command()
def delete(
    name: Name,
    yes: Annotated[bool, Option("--yes", "-y", help="Do not ask.")] = False,
    project: Project = None,
) -> None:
    """Delete one, with its files."""
    from runyard.cli import workspaces

    workspaces.delete(connect(project), name, yes=yes)
