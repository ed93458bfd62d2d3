"""A real server on a bucket of its own, with one proxy on its way to S3 and another on its clients'."""

import hashlib
import random
from urllib.parse import urlsplit

import pytest

from tests.storage.proxy import Proxy

MIB = 2**20
LARGE = random.Random(1).randbytes(40 * MIB + 123)  # six parts
LARGE_SHA256 = hashlib.sha256(LARGE).hexdigest()
_WRITER = f'import random, sys; open(sys.argv[1], "wb").write(random.Random(1).randbytes({len(LARGE)}))'
WRITE_LARGE = f"python -c '{_WRITER}'"  # for jobs: writes LARGE to the path that follows


class Bucket:
    def __init__(self, s3, env):
        self.client, self.name = s3.client(), urlsplit(env["RUNYARD_STORAGE_URL"]).netloc

    def large_files(self):
        listed = self.client.list_objects_v2(Bucket=self.name).get("Contents", [])
        return [each["Key"] for each in listed if "/large/" in each["Key"]]

    def open_uploads(self):
        return self.client.list_multipart_uploads(Bucket=self.name).get("Uploads", [])


@pytest.fixture
def s3_server(s3, new_server):
    """It has `inner` and `public`, its proxies, and `bucket`."""
    with Proxy(s3.url) as inner, Proxy(s3.url) as public:
        addresses = {"AWS_ENDPOINT_URL_S3": inner.url, "RUNYARD_STORAGE_PUBLIC_URL": public.url}
        env = s3.new_bucket() | addresses | {"RUNYARD_LEASE_SECONDS": "3"}
        server = new_server(env=env)
        server.inner, server.public, server.bucket = inner, public, Bucket(s3, env)
        yield server
        inner.mend()  # a run cannot end while its files wait
        public.mend()
        server.stop_everything()
