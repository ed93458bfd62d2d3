"""Datasets for tests that mount them."""

import hashlib
import io

from storage import datasets
from storage.blobs import store_blob
from storage.manifest import FileEntry
from storage.models import Origin


def stored_files(project, files):
    entries = []
    for path, text in files.items():
        sha256 = hashlib.sha256(text.encode()).hexdigest()
        store_blob(project.organization_id, sha256, io.BytesIO(text.encode()))
        entries.append(FileEntry(path, sha256, len(text.encode())))
    return entries


def add_dataset(project, actor, name, files=None):
    """Its next version, in this process."""
    return datasets.add_version(project, name, stored_files(project, files or {"a": name}), actor, Origin())


def upload_dataset(server, name, files):
    """Its next version, on a running server."""
    draft = f"/dataset-drafts/{server.post('/dataset-drafts', name=name)['id']}"
    server.post(f"{draft}/files", files=server.upload(files))
    return server.post(f"{draft}/finish")
