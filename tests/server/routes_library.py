"""The routes of datasets and models."""

import hashlib

from runs.outputs import record_outputs
from runs.releasing import release_model
from storage import datasets
from storage.manifest import FileEntry
from storage.models import Origin

CONTENT = b"classified content"
SHA256 = hashlib.sha256(CONTENT).hexdigest()
FILE = FileEntry("train.py", SHA256, len(CONTENT))
NEW = {"name": "new"}


def _of(noun):
    reading = ("s", "-versions", "-files", "-file", "-archive", "-runs")
    return {
        **{f"api-{noun}{ending}": {"GET": "viewer"} for ending in reading},
        f"api-{noun}": {"GET": "viewer", "PATCH": ("member", {"description": "D"}), "DELETE": "member"},
        f"api-{noun}-version": {"GET": "viewer", "DELETE": "member"},
        f"api-{noun}-bundle": {"POST": ("viewer", {"hashes": [SHA256]})},
        f"{noun}s": {"GET": "viewer"},
        noun: {"GET": "viewer", "POST": ("member", {"description": "D"})},
        f"{noun}-runs": {"GET": "viewer"},
        f"{noun}-delete": {"POST": "member"},
        f"{noun}-version-delete": {"POST": "member"},
    }


ROUTES = {
    **_of("dataset"),
    **_of("model"),
    "api-model-code": {"GET": "viewer"},
    "model-source": {"GET": "viewer"},
    "dataset-upload": {"GET": "member"},
    "api-upload-bundle": {"PUT": ("member", f"{SHA256} {len(CONTENT)}\n".encode() + CONTENT)},
    "api-upload-pieces": {"POST": ("member", {"size": len(CONTENT)}), "PUT": ("member", CONTENT)},
    "api-dataset-drafts": {"POST": ("member", NEW)},
    "api-draft-files": {"POST": ("member", {"files": [vars(FILE)]})},
    "api-draft-finish": {"POST": "member"},
    **{name: {"POST": ("member", NEW)} for name in ("api-run-release", "api-run-dataset")},
    **{name: {"GET": "member", "POST": ("member", NEW)} for name in ("run-release", "run-dataset")},
}
ARGUMENTS = {"draft_id": "unknown"}
QUERY = {"api-upload-pieces": f"&size={len(CONTENT)}&offset=0"}


def stage(world, name):
    if name not in ROUTES:
        return
    run, member = world.run, world.fixture("member")
    record_outputs(world.replica, [FileEntry("model/train.py", SHA256, len(CONTENT))], [])
    run.state = "stopped"
    run.save(update_fields=["state"])
    release_model(run, "classified", actor=member)
    datasets.add_version(run.project, "classified", [FILE], member, Origin())
    draft = datasets.begin_draft(run.project, "classified", actor=member)
    datasets.extend_draft(draft, [FILE], actor=member)
    world.arguments["draft_id"] = draft.pk
