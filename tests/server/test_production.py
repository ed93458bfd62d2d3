"""Two web processes on PostgreSQL and Redis. There is no worker, so every run stays queued."""

import hashlib
import json
import re
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import psycopg
import pytest

from runyard_server.background import MAX_QUEUED_TASKS
from tests.support.server import BIN, eventually
from tests.support.services import HOST
from tests.support.stack import Stack

pytestmark = pytest.mark.stack

WEBS = ("web-0", "web-1")
JOB = {"job": {"command": "true"}}
MAKE_A_GROUP = """
from compute.actions import create_local_group
create_local_group(Organization.objects.get(slug="main"))
"""


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    with Stack(tmp_path_factory.mktemp("stack"), workers=0) as stack:
        stack.manage("shell", "-c", MAKE_A_GROUP)
        yield stack
        assert not any("Traceback" in stack.output(name) for name in stack.names)


def visitor(stack, **options):
    """Each request comes on a new connection, and so to either web process."""
    limits = httpx.Limits(max_keepalive_connections=0)
    return httpx.Client(base_url=stack.url, limits=limits, timeout=60, trust_env=False, **options)


def launch_together(stack, count, headers=None):
    before = [stack.metric(web, "runyard_requests_total", route="api-runs") for web in WEBS]
    together = threading.Barrier(count)
    with visitor(stack, headers={"Authorization": f"Bearer {stack.token}", **(headers or {})}) as client:

        def launch(_):
            together.wait()
            return client.post("/api/v1/runs", json=JOB).raise_for_status().json()

        runs = list(ThreadPoolExecutor(count).map(launch, range(count)))
    after = [stack.metric(web, "runyard_requests_total", route="api-runs") for web in WEBS]
    assert all(now > then for now, then in zip(after, before, strict=True)), "one process took them all"
    return runs


def entries(stack):
    return [json.loads(line) for web in WEBS for line in stack.output(web).splitlines()]


def try_password(client, email):
    client.get("/sign-in")
    form = {"login": email, "password": "wrong", "csrfmiddlewaretoken": client.cookies["runyard_csrf"]}
    return client.post("/sign-in", data=form)


def test_one_idempotency_key_sent_many_times_at_once_makes_one_run(stack):
    before = stack.metric("web-0", "runyard_runs")
    runs = launch_together(stack, 24, {"Idempotency-Key": "once"})
    assert len({run["id"] for run in runs}) == 1
    assert stack.metric("web-0", "runyard_runs") == before + 1


def test_launches_at_once_get_consecutive_numbers(stack):
    numbers = sorted(run["number"] for run in launch_together(stack, 24))
    assert numbers == list(range(numbers[0], numbers[0] + 24))


def test_setups_at_once_make_one_installation_with_no_local_group(stack, tmp_path):
    database = stack.postgres.new_database()

    def set_up(home):
        env = stack.env | {"RUNYARD_DATABASE_URL": database, "RUNYARD_HOME": str(tmp_path / home)}
        command = [BIN / "runyard-server", "setup", "--admin-email", "Ada@example.com"]
        return subprocess.run(command, env=env, capture_output=True, text=True, check=True).stdout

    printed = [*ThreadPoolExecutor(3).map(set_up, "abc"), set_up("later")]
    assert sorted("/sign-in/link/" in text for text in printed) == [False, False, False, True]
    assert [path.name for path in tmp_path.glob("*/*")] == ["admin.json"]
    with psycopg.connect(database) as connection:
        assert connection.execute("SELECT email FROM accounts_user").fetchall() == [("ada@example.com",)]
        assert connection.execute("SELECT name FROM compute_resourcegroup").fetchall() == []


def test_setup_names_a_wrong_password_without_showing_it(stack, tmp_path):
    url = stack.env["RUNYARD_DATABASE_URL"].replace(stack.postgres.password, "hunter2")
    env = stack.env | {"RUNYARD_DATABASE_URL": url, "RUNYARD_HOME": str(tmp_path)}
    result = subprocess.run([BIN / "runyard-server", "setup"], env=env, capture_output=True, text=True)
    assert (result.returncode, "password authentication failed" in result.stderr) == (1, True)
    assert not re.search("hunter2|Traceback", result.stderr)


def test_probes_answer_to_any_host_name_and_nothing_else_does(stack):
    with visitor(stack, headers={"Host": "10.42.0.7:8000"}) as kubelet:
        statuses = [kubelet.get(path).status_code for path in ("/healthz", "/livez", "/readyz", "/sign-in")]
        assert statuses == [200, 200, 200, 400]
        assert kubelet.get("/readyz").json()["checks"] == {"database": "ok", "redis": "ok", "storage": "ok"}


def test_metrics_tell_of_waiting_runs_on_the_private_port_only(stack):
    stack.launch("true", name="confidential")
    queued = len(stack.get("/runs", state="queued", limit=1000)["results"])
    assert stack.metric("web-0", "runyard_runs", state="queued") == queued
    assert stack.metric("web-1", "runyard_queue_length", group="local") == queued
    overdue = stack.metric("web-0", "runyard_overdue_seconds")
    assert 0 < overdue < stack.metric("web-0", "runyard_overdue_seconds")
    assert not any(re.search("confidential|main|default", stack.probe(web, "/metrics").text) for web in WEBS)
    assert stack.http.get(f"{stack.url}/metrics").status_code == 404


def test_log_names_the_route_and_holds_no_credential_or_query(stack):
    link = stack.sign_in_link()
    invitation = stack.post("/organizations", name="Globex", admin_email="g@example.com")["invite_url"]
    with visitor(stack) as client:
        signed_in = client.get(f"{link}?next=needle")
        assert client.post(invitation, headers={"Referer": invitation}).status_code == 403
        assert client.get(invitation, headers={"Host": "elsewhere.test"}).status_code == 400
    request_id = signed_in.headers["X-Request-ID"]
    (entry,) = eventually(lambda: [each for each in entries(stack) if each.get("request_id") == request_id])
    assert (entry["method"], entry["route"], entry["status"]) == ("GET", "sign-in-link", 302)
    assert entry["duration_ms"] > 0
    log = json.dumps(entries(stack))
    assert not [each for each in (link[-20:], invitation[-20:], stack.token, "needle") if each in log]


def test_requests_and_streamed_responses_give_their_connections_back(stack):
    def in_use():
        return sum(stack.metric(web, "runyard_database_connections_in_use") for web in WEBS)

    run = launch_together(stack, 24)[0]["id"]
    assert stack.log(run) == []
    eventually(lambda: in_use() == 0)
    with psycopg.connect(stack.env["RUNYARD_DATABASE_URL"]) as blocker:
        blocker.execute("SELECT FROM accounts_project FOR UPDATE")
        launch = ThreadPoolExecutor().submit(stack.launch, "true")
        eventually(lambda: in_use() == 1)
    launch.result()
    eventually(lambda: in_use() == 0)


def test_no_request_fails_on_a_connection_that_died_while_idle(stack):
    run = launch_together(stack, 24)[0]["id"]  # so that there are many connections
    with psycopg.connect(stack.postgres.url, autocommit=True) as connection, visitor(stack) as client:
        ours = "FROM pg_stat_activity WHERE application_name = 'runyard'"
        connection.execute(f"SELECT pg_terminate_backend(pid, 10000) {ours}")
        client.headers["Authorization"] = f"Bearer {stack.token}"
        for _ in range(60):
            assert client.get(f"/api/v1/runs/{run}/logs.txt").is_success


def test_sweeps_do_not_pile_up_without_workers(stack):
    with stack.redis.client() as redis:
        redis.rpush("celery", *[b"{}"] * MAX_QUEUED_TASKS)
        looks = lambda: redis.info("commandstats")["cmdstat_llen"]["calls"]  # noqa: E731
        first = looks()
        eventually(lambda: looks() > first + 1)
        length = redis.llen("celery")
        eventually(lambda: looks() > first + 5)
        assert redis.llen("celery") == length
        redis.flushall()
        message = json.loads(eventually(lambda: redis.lindex("celery", 0)))
    assert (message["headers"]["task"], bool(message["headers"]["expires"])) == ("runs.tasks.sweep", True)


def test_processes_count_failed_sign_ins_together(stack):
    with visitor(stack) as client:
        refused = ["Too many" in try_password(client, "guess@example.com").text for _ in range(8)]
    assert refused == [False] * 5 + [True] * 3


def test_without_redis_people_sign_in_and_launch(stack):
    stack.redis.stop()
    try:
        with visitor(stack) as client:
            assert try_password(client, "other@example.com").status_code == 200
            assert client.get(stack.sign_in_link(), follow_redirects=True).url.path.endswith("/store")
            assert client.get("/healthz").status_code == 200
            report = client.get("/readyz")
        assert (report.status_code, report.json()["checks"]["redis"]) == (200, "unavailable")
        assert stack.run(stack.launch("true"))["state"] == "queued"
    finally:
        stack.redis.start()


def test_term_lets_a_request_under_way_finish(stack):
    stack.kill("web-1")
    content = b"slowly"
    head = (
        f"PUT /api/v1/uploads/{hashlib.sha256(content).hexdigest()} HTTP/1.1\r\nHost: {HOST}\r\n"
        f"Authorization: Bearer {stack.token}\r\nContent-Length: 6\r\nExpect: 100-continue\r\n\r\n"
    )

    def refuses_connections():
        with socket.socket() as newcomer:
            return newcomer.connect_ex((HOST, stack.port))

    with socket.create_connection((HOST, stack.port)) as upload:
        upload.sendall(head.encode())
        assert b" 100 " in upload.recv(4096)
        stack.processes["web-0"].terminate()
        eventually(refuses_connections)
        upload.sendall(content)
        assert upload.recv(4096).startswith(b"HTTP/1.1 20")
    assert stack.processes["web-0"].wait() == 0
    stack.start(*WEBS)


def test_behind_a_tls_proxy_links_are_https_and_forms_pass(tmp_path):
    public = "https://runyard.test"
    with Stack(tmp_path, {"RUNYARD_PUBLIC_URL": public}, webs=1, workers=0) as stack, visitor(stack) as proxy:
        proxy.headers["Host"] = stack.http.headers["Host"] = "runyard.test"
        assert stack.get("/templates", limit=1)["next"].startswith(f"{public}/api/v1/templates?")

        signed_in = proxy.get(stack.sign_in_link().removeprefix(public))
        assert all("Secure" in cookie for cookie in signed_in.headers.get_list("Set-Cookie"))
        cookies = {cookie.name: cookie.value for cookie in proxy.cookies.jar}
        proxy.headers["Cookie"] = "; ".join(f"{name}={value}" for name, value in cookies.items())
        proxy.headers["X-CSRFToken"] = cookies["runyard_csrf"]
        statuses = [
            proxy.patch("/api/v1/me", json={"name": "Ada"}, headers={"Origin": origin}).status_code
            for origin in (public, "http://runyard.test", "https://elsewhere.test")
        ]
        assert statuses == [200, 403, 403]
