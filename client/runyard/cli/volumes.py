from urllib.parse import quote

from runyard.cli.api import Api, Json
from runyard.cli.errors import Failure
from runyard.cli.terminal import note, print_json, print_table, say


def list_granted(api: Api, *, as_json: bool) -> None:
    listing = api.listing("/volumes", project=api.project)
    if as_json:
        print_json(listing)
    elif listing["results"]:
        rows = (
            [each["name"], _access(each), each["cluster"], each["kind"], each["description"]]
            for each in listing["results"]
        )
        print_table(["NAME", "ACCESS", "CLUSTER", "KIND", "DESCRIPTION"], rows)
    else:
        note("The project has been granted no storage. An instance admin can: runyard volume grant")


def list_registered(api: Api, *, as_json: bool) -> None:
    listing = api.listing("/registered-storage")
    if as_json:
        print_json(listing)
    elif listing["results"]:
        rows = (
            [each["name"], each["cluster"], each["kind"], each["source"], _grants(each)]
            for each in listing["results"]
        )
        print_table(["NAME", "CLUSTER", "KIND", "SOURCE", "GRANTED TO"], rows)
    else:
        note("Nothing is registered. See: runyard volume register --help")


def register(api: Api, body: Json, *, as_json: bool) -> None:
    storage = api.call("POST", "/registered-storage", json=body)
    if as_json:
        print_json(storage)
    else:
        say(f"Registered {storage['name']}. Next: runyard volume grant {storage['name']} ORG/PROJECT")


def grant(api: Api, name: str, grantee: str, *, writable: bool, as_json: bool) -> None:
    storage = api.call("PUT", _grant_path(name, grantee), json={"writable": writable})
    if as_json:
        print_json(storage)
        return
    say(f"{grantee} may {'write to' if writable else 'read'} {name}.")
    if setup := storage["setup"]:
        note(setup["instructions"])
        if setup["manifest"]:
            note(f"To apply it: runyard volume manifest {name} | kubectl apply -f -")


def revoke(api: Api, name: str, grantee: str) -> None:
    api.call("DELETE", _grant_path(name, grantee))
    say(f"{grantee} may no longer mount {name}.")


def print_manifest(api: Api, name: str) -> None:
    storage = api.get(_path(name))
    if not (manifest := storage["setup"] and storage["setup"]["manifest"]):
        raise Failure(
            f"{name} needs no manifest." if storage["grants"] else f"Grant {name} to a project first."
        )
    for line in manifest.splitlines():
        say(line)


def remove(api: Api, name: str) -> None:
    api.call("DELETE", _path(name))
    say(f"Removed {name}. Its files stay where they are.")


def cache(api: Api, cluster: str, changes: Json, *, as_json: bool) -> None:
    path = f"/clusters/{quote(cluster, safe='')}/cache"
    given = {key: value for key, value in changes.items() if value is not None}
    found = api.call("PATCH", path, json=given) if given else api.get(path)
    if as_json:
        print_json(found)
    elif found["storage_class"] or cluster == "local":
        where = found["storage_class"] and f", on the storage class {found['storage_class']}"
        say(f"Each node keeps up to {found['size'] / 2**30:g} GiB for each organization{where}.")
    else:
        say("Its nodes keep nothing until it has a --storage-class.")


def _access(grant: Json) -> str:
    return "writable" if grant["writable"] else "read-only"


def _grants(storage: Json) -> str:
    return ", ".join(f"{each['project']} ({_access(each)})" for each in storage["grants"])


def _path(name: str) -> str:
    return f"/registered-storage/{quote(name, safe='')}"


def _grant_path(name: str, grantee: str) -> str:
    organization, _, project = grantee.partition("/")
    if not organization or not project:
        raise Failure(f'Name the project as ORG/PROJECT, not "{grantee}".')
    return f"{_path(name)}/grants/{quote(organization, safe='')}/{quote(project, safe='')}"
