"""The routes of workspaces."""

import io

from runs.models import Workspace
from runs.workspaces.contents import file_to_upload, upload

LISTING = b'[["", "", true, 10]]\n'

ROUTES = {
    "api-workspaces": {"GET": "viewer", "POST": ("member", {"name": "new"})},
    "api-workspace": {"GET": "viewer", "DELETE": "member"},
    "api-workspace-runs": {"GET": "viewer"},
    "api-workspace-files": {"GET": "viewer"},
    "api-workspace-content": {"GET": "viewer", "PUT": ("member", b"new"), "DELETE": "member"},
    # tests/runs/workspaces/test_api.py refuses a viewer the calls that write.
    "api-workspace-call": {"POST": ("viewer", LISTING)},
    "workspaces": {"GET": "viewer", "POST": ("member", {"name": "new"})},
    "workspace": {"GET": "viewer"},
    "workspace-delete": {"POST": "member"},
    "workspace-file-delete": {"POST": ("member", {"path": "classified"})},
}
ARGUMENTS = {"workspace_id": "unknown", "call": "entries"}


def stage(world, name):
    if name in ROUTES:
        workspace = Workspace.objects.create(project=world.run.project, name="classified")
        file = file_to_upload("classified", 10, None, executable=False)
        upload(workspace, file, 0, 10, io.BytesIO(b"classified"), actor=world.fixture("member"))
        world.arguments["workspace_id"] = workspace.pk
        if name == "api-workspace-content":
            address = world.address
            world.address = lambda name: f"{address(name)}&path=classified"
