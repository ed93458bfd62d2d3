"""Artifacts, which are the folder artifacts/ of a run's outputs. An image with a key is a sample instead."""

import hashlib
import re
import tempfile
from dataclasses import replace
from typing import Any

from django.db import transaction
from django.http import HttpRequest, StreamingHttpResponse

from accounts.access import find
from accounts.errors import Refused, TooLarge
from runs.mlflow.callers import Caller, Target
from runs.mlflow.reading import artifact_uri
from runs.mlflow.recording import heard_from
from runs.mlflow.shapes import Folder, RunFolder
from runs.models.external import MlflowRun
from runs.outputs import ARTIFACTS, outputs_under, record_artifact, record_outputs, replica_prefix
from runyard.samples import MAX_AT_A_STEP, sample_path
from storage.blobs import chunks_of, store_blob
from storage.downloads import file_download
from storage.manifest import FileEntry, check_paths

MAX_ARTIFACT_BYTES = 5 << 30  # it passes through the server's temporary folder
# As `log_image(key=…, step=…)` names its two files. A slash in the key has become a tilde.
_KEYED_IMAGE = re.compile(
    r"images/(?P<key>[^/+]+)\+step\+(?P<step>-?[0-9]{1,18})\+timestamp\+[^/+]+\+[^/+]+"
    r"(\.png|(?P<thumbnail>\+compressed\.webp))"
)


def upload(caller: Caller, address: str, request: HttpRequest) -> dict[str, Any]:
    mlflow_id, _, path = address.partition("/")
    target = caller.target(mlflow_id, writing=True)
    check_paths([FileEntry(path, "", 0)])
    if (size := int(request.META.get("CONTENT_LENGTH") or 0)) > MAX_ARTIFACT_BYTES:
        raise TooLarge.because(
            f"An artifact may have at most {MAX_ARTIFACT_BYTES >> 30} GiB.",
            cure="In a job, write larger files to $RUNYARD_OUTPUT_DIR.",
        )
    with transaction.atomic():
        (row := heard_from(target)).save(update_fields=["heard_at"])
    image = _KEYED_IMAGE.fullmatch(path)
    if image and image["thumbnail"]:
        return {}
    file = FileEntry(_root(row) + path, _store(target.run.project.organization_id, request, size), size)
    if image:
        _record_sample(target, row.key_prefix + image["key"].replace("~", "/"), int(image["step"]), file)
    else:
        record_artifact(target.run, file)
    return {}


def _store(organization_id: str, request: HttpRequest, size: int) -> str:
    """The client announces no hash, and a blob is stored under its own."""
    digest = hashlib.sha256()
    with tempfile.TemporaryFile() as copy:
        for chunk in chunks_of(request):
            digest.update(chunk)
            copy.write(chunk)
        if copy.tell() != size:
            raise Refused.because("The upload broke off.")
        copy.seek(0)
        store_blob(organization_id, digest.hexdigest(), copy)
    return digest.hexdigest()


@transaction.atomic
def _record_sample(target: Target, key: str, step: int, file: FileEntry) -> None:
    target.locked()  # so that the images of a step take their places in turn
    try:
        places = [f"samples/{sample_path(key, step, position, '.png')}" for position in range(MAX_AT_A_STEP)]
    except ValueError as error:
        raise Refused.because(f"{error}.") from None
    prefix = replica_prefix(target.run, target.replica.name)
    stored = target.run.outputs.filter(path__in=[prefix + place for place in places])
    # Those of an earlier attempt are replaced, and a retry finds its own.
    taken = dict(stored.filter(updated_at__gte=target.replica.created_at).values_list("path", "sha256"))
    free = (place for place in places if taken.get(prefix + place, file.sha256) == file.sha256)
    if place := next(free, None):
        record_outputs(target.replica, [replace(file, path=place)], [])
    else:
        record_artifact(target.run, file)


def download(caller: Caller, address: str) -> StreamingHttpResponse:
    mlflow_id, _, path = address.partition("/")
    target = caller.target(mlflow_id, writing=False)
    file = find(target.run.outputs.all(), "artifact", path=_root(target.read()) + path)
    return file_download(target.run.project.organization_id, file.entry)


def list_folder(caller: Caller, asked: Folder) -> dict[str, Any]:
    mlflow_id, _, folder = asked.path.partition("/")
    return {"files": _listing(caller.target(mlflow_id, writing=False), folder, "")}


def list_run_folder(caller: Caller, asked: RunFolder) -> dict[str, Any]:
    target = caller.target(asked.run_id, writing=False)
    files = _listing(target, asked.path, _with_slash(asked.path))
    return {"root_uri": artifact_uri(target.read()), "files": files}


def _listing(target: Target, folder: str, shown_prefix: str) -> list[dict[str, Any]]:
    start, entries = _root(target.read()) + _with_slash(folder), {}
    for path, size in outputs_under(target.run, start).values_list("path", "size"):
        name, slash, _ = path.removeprefix(start).partition("/")
        entries[name] = {"is_dir": True} if slash else {"is_dir": False, "file_size": size}
    return [{"path": shown_prefix + name, **entry} for name, entry in entries.items()]


def _with_slash(folder: str) -> str:
    return f"{folder}/" if (folder := folder.strip("/")) else ""


def _root(row: MlflowRun) -> str:
    return ARTIFACTS + row.folder
