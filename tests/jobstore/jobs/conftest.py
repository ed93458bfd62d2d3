import hashlib
from io import BytesIO

import pytest

from jobstore.models import Job
from jobstore.spec import read_job_file
from jobstore.versions import save_version
from storage.blobs import store_blob
from storage.manifest import FileEntry


@pytest.fixture
def saved(project, member):
    """`saved(yaml, {path: bytes})` is a version, as a launch from the command line makes it."""

    def save(text, contents=None, *, into=project):
        files = []
        for path, content in {"job.yaml": text.encode(), **(contents or {})}.items():
            sha256 = hashlib.sha256(content).hexdigest()
            store_blob(into.organization_id, sha256, BytesIO(content))
            files.append(FileEntry(path, sha256, len(content), path.endswith(".sh")))
        return save_version(into, read_job_file(text).spec, files, member)

    return save


@pytest.fixture
def code_of(api, member):
    """The bytes of the latest version's files, by path."""

    def read(job_id):
        client, latest = api(member), Job.objects.get(pk=job_id).versions.latest("number")
        route = f"/api/v1/jobs/{job_id}/versions/{latest.number}/files"
        return {file.path: client.get(f"{route}/{file.path}").getvalue() for file in latest.files}

    return read
