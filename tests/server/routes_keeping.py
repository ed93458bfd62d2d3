"""The routes of checkpoints and storage quotas."""

COMMIT = {"ordinal": 1, "name": "classified", "count": 1, "how": "alone", "is_folder": True, "size": 0}
ARGUMENTS = {"ordinal": 1}
ROUTES = {
    "agent-commits": {"POST": ("a live replica", {"commits": [COMMIT]})},
    "agent-commit-files": {"POST": ("a live replica", {"files": [], "is_last": True})},
    "api-run-checkpoints": {"GET": "viewer"},
    "api-run-checkpoint-archive": {"GET": "viewer"},
    "api-storage-usage": {"GET": "viewer"},
    "api-storage-quota": {"GET": "instance_admin", "PUT": ("instance_admin", {"quota_bytes": 1})},
    "storage-usage": {"GET": "viewer", "POST": ("instance_admin", {"organization": "acme"})},
}


def stage(world, name):
    if name in ROUTES:
        world.run.commits.create(attempt=1, rank=0, is_stored=True, is_latest=True, **COMMIT)
