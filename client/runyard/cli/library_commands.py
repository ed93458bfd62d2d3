"""The commands about datasets and models. Importing this adds them to the app."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from runyard.cli.app import AsJson, Project, Run, app, connect
from runyard.cli.import_commands import import_dataset

dataset = typer.Typer(help="Versioned, read-only data.", no_args_is_help=True, rich_markup_mode=None)
app.add_typer(dataset, name="dataset")
model = typer.Typer(help="The model repository.", no_args_is_help=True, rich_markup_mode=None)
app.add_typer(model, name="model")

Name = Annotated[str, Argument(metavar="NAME", help="If it is taken, this adds a version.")]
Reference = Annotated[str, Argument(metavar="NAME[@VERSION]", help="By default, the latest version.")]
Folder = Annotated[Path, Argument(metavar="DIR")]
Description = Annotated[str, Option(metavar="TEXT", help="What it is; for all its versions.")]


@dataset.command("create")
def create_dataset(
    name: Name,
    folder: Folder,
    description: Description = "",
    project: Project = None,
    as_json: AsJson = False,
) -> None:
    """Upload a whole folder, hidden files too. Run it again to resume."""
    from runyard.cli import library

    library.create_dataset(connect(project), name, description, folder, as_json=as_json)


@dataset.command("from-run")
def dataset_from_run(
    run: Run,
    name: Name,
    folder: Annotated[
        str, Option(metavar="PATH", help="Such as output/clean, or worker-0/output.")
    ] = "output",
    description: Description = "",
    project: Project = None,
    as_json: AsJson = False,
) -> None:
    """Make one from a folder of a run's outputs. Nothing is copied."""
    from runyard.cli import library

    choices = {"name": name, "folder": folder, "description": description}
    library.from_run(connect(project), "dataset", run, choices, as_json=as_json)


dataset.command("import")(import_dataset)


@model.command("release")
def release_model(
    run: Run,
    name: Name,
    replica: Annotated[str, Option(metavar="NAME", help="Only this one's files, not those of all.")] = "",
    description: Description = "",
    project: Project = None,
    as_json: AsJson = False,
) -> None:
    """Release what a run saved in /opt/ml/model."""
    from runyard.cli import library

    choices = {"name": name, "replica": replica, "description": description}
    library.from_run(connect(project), "model", run, choices, as_json=as_json)


def _add_shared_commands(group: typer.Typer, kind: str) -> None:
    @group.command("list")
    def list_all(
        name: Annotated[str | None, Argument(metavar="[NAME]", help="List this one's versions.")] = None,
        project: Project = None,
        as_json: AsJson = False,
    ) -> None:
        """Each one's latest version, or all the versions of one."""
        from runyard.cli import library

        if name is None:
            library.list_all(connect(project), kind, as_json=as_json)
        else:
            library.list_versions(connect(project), kind, name, as_json=as_json)

    @group.command("show")
    def show(reference: Reference, project: Project = None, as_json: AsJson = False) -> None:
        """A version: where it came from, and the runs that used it."""
        from runyard.cli import library

        library.show(connect(project), kind, reference, as_json=as_json)

    @group.command("download")
    def download(
        reference: Reference, folder: Folder, project: Project = None, as_json: AsJson = False
    ) -> None:
        """Save a version's files. Run it again to resume."""
        from runyard.cli import library

        library.download(connect(project), kind, reference, folder, as_json=as_json)

    @group.command("delete")
    def delete(
        reference: Annotated[str, Argument(metavar="NAME[@VERSION]", help="By default, every version.")],
        yes: Annotated[bool, Option("--yes", "-y", help="Do not ask.")] = False,
        project: Project = None,
    ) -> None:
        """Delete one, or one version. What a live run uses is refused."""
        from runyard.cli import library

        library.delete(connect(project), kind, reference, yes=yes)


_add_shared_commands(dataset, "dataset")
_add_shared_commands(model, "model")
