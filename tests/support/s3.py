"""A real S3 server: SeaweedFS, in one process, with credentials required."""

import json
import os
import secrets
import socket
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.support.server import eventually
from tests.support.services import HOST

_PORTS = [f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]


def _free_ports(count):
    with ExitStack() as held:
        sockets = [held.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in sockets]


class S3Server:
    """Only the S3 gateway listens on `host`. After `kill`, `start` brings back the same address and files."""

    def __init__(self, folder, host="127.0.0.1"):
        self.folder, self.host, self.process = Path(folder), host, None
        self.ports = dict(zip(_PORTS, _free_ports(len(_PORTS)), strict=True))
        self.url = f"http://{host}:{self.ports['s3.port']}"
        self.access_key, self.secret_key = secrets.token_hex(10), secrets.token_hex(20)

    def start(self):
        self.folder.mkdir(parents=True, exist_ok=True)
        identity = {
            "name": "tests",
            "credentials": [{"accessKey": self.access_key, "secretKey": self.secret_key}],
            "actions": ["Admin", "Read", "Write", "List", "Tagging"],
        }
        (self.folder / "identities.json").write_text(json.dumps({"identities": [identity]}))
        options = {
            **self.ports,
            "dir": self.folder,
            "ip": "127.0.0.1",
            "master.telemetry": "false",
            "master.raftHashicorp": "true",  # elects itself at once
            "master.electionTimeout": "400ms",
            "master.volumeSizeLimitMB": 4096,
            "volume.max": 1000,  # each bucket takes volumes of its own
            "filer.localSocket": "filer.sock",
            "s3": "true",
            "s3.config": "identities.json",
            "s3.ip.bind": self.host,
            "s3.localSocket": "s3.sock",
            "s3.port.iceberg": 0,
        }
        env = {"PATH": os.environ["PATH"], "HOME": str(self.folder), "WEED_MASTER_VOLUME_GROWTH_COPY_1": "1"}
        log = self.folder / "weed.log"
        with log.open("w") as output:
            command = ["weed", "server", *(f"-{name}={value}" for name, value in options.items())]
            self.process = subprocess.Popen(command, env=env, cwd=self.folder, stdout=output, stderr=output)

        def stores_bytes():
            from botocore.exceptions import BotoCoreError, ClientError

            assert self.process.poll() is None, log.read_text()
            try:
                if not client.list_buckets()["Buckets"]:
                    client.create_bucket(Bucket="probe")
                return client.put_object(Bucket="probe", Key="probe", Body=bytes(4096))
            except (BotoCoreError, ClientError):
                return False

        try:
            client = self.client()
            eventually(stores_bytes)
        except BaseException:
            self.kill()
            raise
        return self

    def kill(self):
        self.process.kill()
        self.process.wait()

    def client(self):
        import boto3
        from botocore.config import Config

        return boto3.Session().client(
            "s3",
            endpoint_url=self.url,
            aws_access_key_id=self.access_key,
            aws_secret_access_key=self.secret_key,
            region_name="us-east-1",
            config=Config(signature_version="s3v4", retries={"total_max_attempts": 1}, proxies={}),
        )

    def new_bucket(self):
        """The variables that point a Runyard server at an empty bucket."""
        bucket = f"runyard-{secrets.token_hex(6)}"
        self.client().create_bucket(Bucket=bucket)
        return {
            "RUNYARD_STORAGE_URL": f"s3://{bucket}/files",
            "AWS_ENDPOINT_URL_S3": self.url,
            "AWS_ACCESS_KEY_ID": self.access_key,
            "AWS_SECRET_ACCESS_KEY": self.secret_key,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def __enter__(self):
        return self.start()

    def __exit__(self, *failure):
        self.kill()


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    with S3Server(tmp_path_factory.mktemp("s3"), HOST) as server:
        yield server
