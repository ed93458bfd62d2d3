import hashlib
import json
import random
import re
import stat

import httpx
import psycopg
import pytest
import redis

from runyard_server.production import unsafe_settings
from tests.deploy.containers import Containers, make_env, resolve, validate
from tests.support.server import Api, eventually

pytestmark = pytest.mark.stack

CREDENTIALS = [
    "RUNYARD_SECRET_KEY",
    "RUNYARD_ENCRYPTION_KEY",
    "POSTGRES_PASSWORD",
    "REDIS_PASSWORD",
    "S3_ACCESS_KEY",
    "S3_SECRET_KEY",
]
LARGE = random.Random(1).randbytes(17 * 2**20)
HASH_THE_LARGE_FILE = """
import boto3, hashlib
(file,) = (each for each in boto3.resource("s3").Bucket("runyard").objects.all() if "/large/" in each.key)
print(hashlib.sha256(file.get()["Body"].read()).hexdigest())
"""


@pytest.fixture
def folder(tmp_path):
    assert make_env(tmp_path).returncode == 0
    return tmp_path


@pytest.fixture
def containers(folder):
    with Containers(resolve(folder)) as containers:
        containers.up()
        yield containers


def credentials_in(folder):
    variables = dict(re.findall(r"^(\w+)=(.*)", (folder / ".env").read_text(), re.MULTILINE))
    return {variables[name] for name in CREDENTIALS}


def published(services):
    ports = ((name, port) for name, service in services.items() for port in service.get("ports", ()))
    return {(name, port["host_ip"], port["published"]) for name, port in ports}


def test_each_env_file_is_private_and_has_credentials_of_its_own(folder, tmp_path_factory):
    make_env(other := tmp_path_factory.mktemp("other"))

    assert stat.S_IMODE((folder / ".env").stat().st_mode) == 0o600
    assert len(credentials_in(folder) | credentials_in(other)) == 2 * len(CREDENTIALS)


def test_an_env_file_is_never_replaced(folder):
    before = credentials_in(folder)
    again = make_env(folder)

    assert again.returncode == 1 and ".env exists" in again.stderr
    assert credentials_in(folder) == before


@pytest.mark.parametrize("name", CREDENTIALS)
def test_no_credential_has_a_default(folder, name):
    done = validate(folder, **{name: ""})

    assert done.returncode != 0
    assert name in done.stderr and "run deploy/make-env.sh first" in done.stderr


def test_only_web_and_s3_are_published_and_by_default_on_loopback(folder):
    by_default = resolve(folder, PUBLISH_ADDRESS="")
    moved = resolve(folder, PUBLISH_ADDRESS="0.0.0.0", WEB_PORT="80", S3_PORT="81")

    assert published(resolve(folder)) == published(by_default)
    assert published(by_default) == {("web", "127.0.0.1", "8000"), ("s3", "127.0.0.1", "8333")}
    assert published(moved) == {("web", "0.0.0.0", "80"), ("s3", "0.0.0.0", "81")}


def test_what_keeps_running_is_checked_and_restarted(folder):
    services = resolve(folder)
    restarted = {name for name, service in services.items() if service["restart"] == "unless-stopped"}
    checked = {name for name, service in services.items() if "healthcheck" in service}

    assert restarted == checked == services.keys() - {"setup", "bucket"}


def test_seaweedfs_reports_to_nobody_and_keeps_its_open_parts_to_itself(folder):
    assert {"-master.telemetry=false", "-ip=127.0.0.1"} <= set(resolve(folder)["s3"]["command"])


def test_every_process_passes_the_check_of_production_settings(folder):
    services = resolve(folder)

    for name in ("setup", "web", "worker", "beat"):
        assert list(unsafe_settings(services[name]["environment"])) == []


def upload_in_parts(api, content):
    """Returns the addresses to which it sent the parts."""
    addresses = []

    def is_stored():
        upload = api.post(f"/uploads/{hashlib.sha256(content).hexdigest()}/parts", size=len(content))
        for part in upload.get("parts") or ():
            body = content[part["offset"] : part["offset"] + part["size"]]
            httpx.put(part["url"], content=body, timeout=60, trust_env=False).raise_for_status()
            addresses.append(part["url"])
        return upload["state"] == "stored"

    eventually(is_stored)
    return addresses


@pytest.mark.full
def test_the_commands_make_an_installation_that_keeps_its_data_across_an_upgrade(containers):
    env = containers.environment("setup")
    url = env["RUNYARD_PUBLIC_URL"]
    admin = json.loads(containers.execute("setup", "cat", "/tmp/runyard/admin.json").stdout)
    api = Api(url, admin["token"])
    (link,) = re.findall(rf"{url}/\S+", containers.output("setup"))

    assert "runyard_session" in httpx.get(link, trust_env=False).cookies
    assert api.http.get(f"{url}/readyz").json()["checks"] == dict.fromkeys(
        ("database", "redis", "storage"), "ok"
    )
    # Only a worker can call it stored, after reading it back.
    addresses = upload_in_parts(api, LARGE)
    assert addresses and all(each.startswith(env["RUNYARD_STORAGE_PUBLIC_URL"]) for each in addresses)

    containers.down()
    containers.up()

    assert url not in containers.output("setup")
    assert containers.execute("web", "runyard-server", "sign-in-link").stdout.startswith(url)
    assert upload_in_parts(api, LARGE) == []
    digest = containers.execute("web", "python", "-c", HASH_THE_LARGE_FILE)
    assert digest.stdout.strip() == hashlib.sha256(LARGE).hexdigest(), digest.stderr
    assert len(api.upload({"after.txt": "the upgrade"})) == 1


@pytest.mark.full
def test_every_service_wants_credentials_and_fails_its_check_once_stopped(containers):
    addresses = containers.addresses

    with pytest.raises(psycopg.OperationalError, match="password"):
        psycopg.connect(host=addresses["postgres"], user="runyard", password="wrong")
    with pytest.raises(redis.AuthenticationError):
        redis.Redis(addresses["redis"]).ping()
    bucket = containers.environment("web")["RUNYARD_STORAGE_PUBLIC_URL"] + "/runyard"
    assert httpx.get(bucket, trust_env=False).status_code == 403
    assert httpx.put(f"{bucket}/file", content=b"text", trust_env=False).status_code == 403

    for name in ("web", "worker", "beat", "s3", "redis", "postgres"):
        assert containers.is_healthy(name)
        assert containers.stop(name) == 0, containers.output(name)
        assert not containers.is_healthy(name)
