"""The options of `runyard dataset import`."""

from typing import Annotated

import typer
from typer import Argument, Option

from runyard.cli.app import AsJson, Project, connect


def import_dataset(
    name: Annotated[str, Argument(metavar="NAME")],
    source: Annotated[
        str,
        Argument(
            metavar="SOURCE", help="git:https://HOST/REPO, s3://BUCKET/FOLDER or webhdfs://HOST:PORT/PATH"
        ),
    ],
    ref: Annotated[str, Option("--ref", metavar="REF", help="Git: a branch, a tag or a commit.")] = "",
    folder: Annotated[str, Option(metavar="PATH", help="Git: only this folder.")] = "",
    token_secret: Annotated[str, Option(metavar="SECRET", help="Git: holds a token.")] = "",
    connection: Annotated[str, Option(metavar="NAME", help="S3: the project's connection.")] = "",
    user_secret: Annotated[str, Option(metavar="SECRET", help="HDFS: holds a user or a principal.")] = "",
    keytab_secret: Annotated[str, Option(metavar="SECRET", help="HDFS: holds a keytab in Base64.")] = "",
    kdc: Annotated[str, Option(metavar="HOST[:PORT]", help="HDFS: the realm's KDC.")] = "",
    group: Annotated[str, Option(metavar="G", help="The resource group that runs the import.")] = "",
    environment: Annotated[str, Option(metavar="NAME", help="Kerberos needs kinit and curl in it.")] = "",
    detach: Annotated[bool, Option("--detach", help="Print the run, and do not wait for it.")] = False,
    project: Project = None,
    as_json: AsJson = False,
) -> None:
    """Make a version from git, S3 or HDFS, in a run. Exits 0 only once the version exists."""
    from runyard.cli import imports

    body = {"name": name, "source": source, "group": group, "environment": environment}
    body |= {"ref": ref, "folder": folder, "token_secret": token_secret, "connection": connection}
    body |= {"user_secret": user_secret, "keytab_secret": keytab_secret, "kdc": kdc}
    if not imports.import_dataset(connect(project), body, detach=detach, as_json=as_json):
        raise typer.Exit(1)
