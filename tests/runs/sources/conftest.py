import secrets

import pytest

from tests.client.cli.conftest import stranger  # noqa: F401
from tests.support.git_server import GitServer


@pytest.fixture
def git_server(tmp_path_factory):
    with GitServer(tmp_path_factory.mktemp("git")) as server:
        yield server


class OwnBucket:
    def __init__(self, s3):
        self.client, self.name = s3.client(), f"own-{secrets.token_hex(6)}"
        self.client.create_bucket(Bucket=self.name)

    def put(self, objects):
        for key, content in objects.items():
            self.client.put_object(Bucket=self.name, Key=key, Body=content)

    def under(self, prefix):
        listed = self.client.list_objects_v2(Bucket=self.name, Prefix=prefix).get("Contents", [])
        return {
            key.removeprefix(prefix): self.client.get_object(Bucket=self.name, Key=key)["Body"].read()
            for key in (each["Key"] for each in listed)
            if not key.endswith("/")
        }


@pytest.fixture
def bucket(s3):
    return OwnBucket(s3)
