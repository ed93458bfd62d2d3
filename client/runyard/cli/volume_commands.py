"""The commands about registered storage and nodes' caches. Importing this adds them to the app."""

from typing import Annotated

import typer
from typer import Argument, Option

from runyard.cli.app import AsJson, Project, app, connect

commands = typer.Typer(
    help="Existing storage that projects may mount. All but list are for instance admins.",
    no_args_is_help=True,
    rich_markup_mode=None,
)
app.add_typer(commands, name="volume")

Name = Annotated[str, Argument(metavar="NAME")]
Grantee = Annotated[str, Argument(metavar="ORG/PROJECT")]


@commands.command("list")
def list_volumes(
    everything: Annotated[bool, Option("--all", help="All that is registered, for instance admins.")] = False,
    project: Project = None,
    as_json: AsJson = False,
) -> None:
    """What the project may mount."""
    from runyard.cli import volumes

    (volumes.list_registered if everything else volumes.list_granted)(connect(project), as_json=as_json)


@commands.command()
def register(
    name: Name,
    kind: Annotated[str, Argument(metavar="pvc|nfs|host")],
    source: Annotated[str, Argument(metavar="SOURCE", help="A claim's name, SERVER:/PATH, or a folder.")],
    cluster: Annotated[str, Option(metavar="C", help="By default the server's own machine.")] = "local",
    description: Annotated[str, Option(metavar="TEXT")] = "",
    as_json: AsJson = False,
) -> None:
    """Register a claim, an NFS export or a host folder."""
    from runyard.cli import volumes

    body = {"name": name, "kind": kind, "source": source, "cluster": cluster, "description": description}
    volumes.register(connect(None), body, as_json=as_json)


@commands.command()
def grant(
    name: Name,
    grantee: Grantee,
    writable: Annotated[bool, Option("--writable", help="By default it may only read.")] = False,
    as_json: AsJson = False,
) -> None:
    """Let a project mount it."""
    from runyard.cli import volumes

    volumes.grant(connect(None), name, grantee, writable=writable, as_json=as_json)


@commands.command()
def revoke(name: Name, grantee: Grantee) -> None:
    """Take it from a project. Live attempts keep it until they end."""
    from runyard.cli import volumes

    volumes.revoke(connect(None), name, grantee)


@commands.command()
def manifest(name: Name) -> None:
    """Print what the cluster's admin must apply with kubectl."""
    from runyard.cli import volumes

    volumes.print_manifest(connect(None), name)


@commands.command()
def remove(name: Name) -> None:
    """Forget it. Its files stay where they are."""
    from runyard.cli import volumes

    volumes.remove(connect(None), name)


@commands.command()
def cache(
    cluster: Annotated[str, Argument(metavar="CLUSTER")],
    gib: Annotated[int | None, Option(metavar="N", help="For each organization, on each node.")] = None,
    storage_class: Annotated[str | None, Option(metavar="NAME", help="Of the nodes' claims.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show or set what a cluster's nodes keep of staged data."""
    from runyard.cli import volumes

    changes = {"size": gib and gib * 2**30, "storage_class": storage_class}
    volumes.cache(connect(None), cluster, changes, as_json=as_json)
