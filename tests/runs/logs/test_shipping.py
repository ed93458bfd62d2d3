import gzip
import json
import threading
from datetime import datetime

import pytest
from django.utils import timezone

from runs.logs.shipping import shipper
from runs.models import Run
from runs.models.logs import LogDestination, Shipment
from tests.support.server import eventually

pytestmark = pytest.mark.usefixtures("later")


@pytest.fixture
def state(api, viewer):
    client = api(viewer)
    return lambda: client.get("/api/v1/log-destinations").json()["results"][0]


def test_otlp_request_is_as_the_specification_has_it(destination, admitted_run, report, sweep, receiver):
    destination(headers={"Authorization": "Bearer hunter2"})
    report(run := admitted_run(name="digits"), lines=["\x1b[1mé\x1b[0m", "Killed"])
    sweep()
    [request] = receiver.requests
    sent = [request.headers[name] for name in ("Authorization", "Content-Type", "Content-Encoding")]
    assert (request.path, sent) == ("/v1/logs", ["Bearer hunter2", "application/json", "gzip"])
    [resource] = request.document["resourceLogs"]
    assert {each["key"]: each["value"] for each in resource["resource"]["attributes"]} == {
        "service.name": {"stringValue": "digits"},
        "service.namespace": {"stringValue": "acme/vision"},
        "service.instance.id": {"stringValue": f"{run.pk}/1/worker-0"},
        "runyard.run.id": {"stringValue": run.pk},
        "runyard.run.number": {"intValue": "1"},
        "runyard.attempt": {"intValue": "1"},
        "runyard.replica": {"stringValue": "worker-0"},
    }
    first, second = resource["scopeLogs"][0]["logRecords"]
    assert first == {
        "timeUnixNano": "1000000000",
        "body": {"stringValue": "é"},
        "attributes": [{"key": "runyard.line", "value": {"intValue": "1"}}],
    }
    assert (second["severityNumber"], second["severityText"]) == (17, "ERROR")


def test_destination_takes_the_runs_that_name_it(
    destination, admitted_run, report, sweep, receiver, api, member
):
    destination(all_runs=False)
    report(admitted_run(), lines=["private"])
    report(admitted_run(log_destinations=["central"]), lines=["shared"])
    sweep()
    assert receiver.taken == ["shared"]
    refusal = api(member).post("/api/v1/runs", {"job": {"command": "true", "log_destinations": ["centrl"]}})
    [problem] = refusal.json()["error"]["problems"]
    assert (problem["field"], problem["cure"]) == ("log_destinations", "Did you mean central?")


def test_another_projects_runs_stay_out(destination, admitted_run, report, sweep, receiver, other_project):
    destination()
    destination("second", all_runs=False)
    LogDestination.objects.filter(name="central").update(project=other_project)
    report(admitted_run(), lines=["ours"])
    sweep()
    assert receiver.requests == []


def test_outage_costs_no_line_and_pauses_grow(
    destination, admitted_run, report, sweep, receiver, later, state
):
    destination(headers={"Authorization": "Bearer hunter2"})
    run, pauses = admitted_run(), []
    receiver.answer(503, {"message": "hunter2 is over its quota"})
    for number in range(8):
        report(run, lines=[str(number)])
        sweep()
        sweep()
        pauses.append((datetime.fromisoformat(state()["retry_at"]) - timezone.now()).total_seconds())
        later(seconds=pauses[-1])
    assert len(receiver.requests) == 8
    assert all(
        0.8 <= got / most <= 1 for got, most in zip(pauses, [5, 10, 20, 40, 80, 160, 300, 300], strict=True)
    )
    told = {"state": "failing", "waiting": 8, "last_error": "It answered 503: *** is over its quota"}
    assert told.items() <= state().items()

    receiver.answer(200)
    sweep()
    assert (receiver.taken, state()["state"], state()["waiting"]) == (list("01234567"), "working", 0)
    report(run, lines=["last"])
    Run.objects.update(ended_at=timezone.now())
    sweep()
    assert (receiver.taken[8:], Shipment.objects.get().is_open) == (["last"], False)


@pytest.mark.parametrize(
    ("answer", "told"),
    [
        (None, "broke off"),
        ((401, b"no", {"Content-Type": "text/plain"}), "It answered 401: no"),
        ((307, b"", {"Location": "/elsewhere"}), "a redirect, which is not followed"),
        ((200, b"<html>Sign in", {"Content-Type": "text/html"}), "a web page"),
    ],
)
def test_lines_wait_after_any_other_answer(
    destination, admitted_run, report, sweep, receiver, state, answer, told
):
    destination()
    receiver.reply = lambda request: answer
    report(admitted_run(), lines=["a"])
    sweep()
    assert (len(receiver.requests), state()["waiting"]) == (1, 1) and told in state()["last_error"]


def test_retry_after_is_honoured(destination, admitted_run, report, sweep, receiver, state):
    destination()
    receiver.answer(429, headers={"Retry-After": "900"})
    report(admitted_run(), lines=["a"])
    sweep()
    assert (datetime.fromisoformat(state()["retry_at"]) - timezone.now()).total_seconds() == 900


def test_request_that_is_too_large_is_split(destination, admitted_run, report, sweep, receiver):
    destination()
    receiver.reply = lambda request: (413 if len(request.texts) > 2 else 200, {}, {})
    report(admitted_run(), lines=list("abcdefgh"))
    sweep()
    assert receiver.taken == list("abcdefgh")


@pytest.mark.parametrize(
    ("status", "body", "rejected"),
    [
        (400, {"message": "too old"}, 2),
        (200, {"partialSuccess": {"rejectedLogRecords": "1", "errorMessage": "too old"}}, 1),
    ],
)
def test_rejected_lines_are_counted_and_sent_again_only_on_request(
    destination, admitted_run, report, sweep, receiver, later, state, api, admin, status, body, rejected
):
    destination()
    receiver.answer(status, body)
    report(admitted_run(), lines=["a", "b"])
    for _ in range(2):
        sweep()
        later(minutes=1)
    assert (len(receiver.requests), state()["rejected"]) == (1, rejected) and "too old" in state()[
        "last_error"
    ]
    receiver.answer(200)
    api(admin).post("/api/v1/log-destinations/central/retry")
    sweep()
    assert (receiver.requests[1].texts, state()["rejected"]) == (["a", "b"], 0)


def test_what_expired_unshipped_is_said(
    destination, admitted_run, report, sweep, receiver, later, get, browser_of, viewer
):
    destination()
    receiver.answer(400)
    report(run := admitted_run(), lines=["rejected"])
    sweep()
    receiver.answer(503)
    report(run, lines=["waiting"])
    later(days=15)
    sweep()
    destination()  # saving goes back to rejected lines, but not to expired ones
    receiver.answer(200)
    report(run, lines=["kept"])
    later(minutes=1)
    sweep()
    [shipment] = get(run, "/status")["shipments"]
    assert (receiver.taken, shipment["shipped"], shipment["expired"]) == (["kept"], 1, 2)
    for page in (f"/runs/{run.pk}/logs", "/p/acme/vision/settings/logs"):
        assert "2 expired unshipped" in browser_of(viewer).get(page).text


def test_range_that_is_removed_stops_the_shipping(
    destination, admitted_run, report, sweep, receiver, state, loopback_allowed
):
    destination()
    loopback_allowed.delete()
    report(admitted_run(), lines=["a"])
    sweep()
    assert receiver.requests == [] and "may not send to 127.0.0.1" in state()["last_error"]


def test_lines_come_again_after_a_crash(
    destination, admitted_run, report, sweep, receiver, later, monkeypatch
):
    destination()
    report(admitted_run(), lines=["a"])
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("runs.outbound.requests.Reply", lambda *received: 1 / 0)
        sweep()
    sweep()
    assert receiver.taken == ["a"]  # the lease holds
    later(seconds=shipper.LEASE.total_seconds())
    sweep()
    assert receiver.taken == ["a", "a"]


@pytest.mark.services
def test_hung_destinations_hold_up_no_run_and_no_other_destination(server, receiver):
    released = threading.Event()
    receiver.reply = lambda request: (request.path == "/well" or released.wait()) and (200, {}, {})
    allowed, names = server.post("/allowed-ranges", network="127.0.0.1"), [*"abcdefg", "well"]
    try:
        for name in names:
            body = {"protocol": "otlp", "url": f"{receiver.url}/{name}", "all_runs": True}
            server.call("PUT", f"/log-destinations/{name}", json=body)
        server.succeed("echo first")
        eventually(lambda: {request.path[1:] for request in receiver.requests} == set(names))
        server.succeed("echo second")
        eventually(lambda: "second" in receiver.taken)
        assert [each["state"] for each in server.get("/log-destinations")["results"]].count("working") == 1
    finally:
        released.set()
        for name in names:
            server.call("DELETE", f"/log-destinations/{name}")
        server.call("DELETE", f"/allowed-ranges/{allowed['id']}")


@pytest.mark.services
@pytest.mark.stack  # which keeps boto3 on a network with no way out
def test_a_launched_runs_whole_log_reaches_a_real_archive(server, s3):
    (client := s3.client()).create_bucket(Bucket="launched")
    allowed = server.post("/allowed-ranges", network=s3.host)
    keys = {"access_key": s3.access_key, "secret_key": s3.secret_key}
    try:
        archive = {"protocol": "s3", "url": f"{s3.url}/launched/logs", **keys}
        server.call("PUT", "/log-destinations/archive", json=archive)
        run_id = server.launch("seq 60000", log_destinations=["archive"])  # more than one object holds
        server.wait(run_id, "succeeded")
        printed = server.http.get(f"/runs/{run_id}/logs.txt").text.splitlines()

        def shipped():
            return [each["shipped"] for each in server.get(f"/runs/{run_id}/logs/status")["shipments"]]

        eventually(lambda: shipped() == [len(printed)])
    finally:
        server.http.delete("/log-destinations/archive")
        server.call("DELETE", f"/allowed-ranges/{allowed['id']}")
    objects = client.list_objects_v2(Bucket="launched", Prefix=f"logs/{server.project}/{run_id}/")["Contents"]
    joined = b"".join(
        client.get_object(Bucket="launched", Key=each["Key"])["Body"].read() for each in objects
    )
    archived = [json.loads(line)["text"] for line in gzip.decompress(joined).splitlines()]
    assert len(objects) > 1 and archived == printed
    assert archived[-60000:] == [str(number) for number in range(1, 60001)]


@pytest.mark.stack
def test_archive_in_real_s3(
    s3, destination, admitted_run, report, sweep, later, state, project, api, instance_admin
):
    api(instance_admin).post("/api/v1/allowed-ranges", {"network": s3.host})
    project.slug = "größe"  # signing must agree with the server on how a path is escaped
    project.save()
    (client := s3.client()).create_bucket(Bucket="archive")
    archive = {"protocol": "s3", "url": f"{s3.url}/archive/our logs+/", "access_key": s3.access_key}
    destination(**archive, secret_key="wrong")
    report(run := admitted_run(), lines=["é", "\x1b[1mb"])
    sweep()
    assert "403: SignatureDoesNotMatch" in state()["last_error"]

    destination(**archive, secret_key=s3.secret_key)
    sweep()
    report(run, lines=["c"])
    later(minutes=1)
    sweep()
    assert state()["waiting"] == 1  # it gathers lines, as each request costs money
    later(minutes=4)
    sweep()
    keys = [each["Key"] for each in client.list_objects_v2(Bucket="archive")["Contents"]]
    folder = f"our logs+/acme/größe/{run.pk}"
    assert keys == [f"{folder}/{first:012}-{last:012}.jsonl.gz" for first, last in [(1, 2), (3, 3)]]
    joined = b"".join(client.get_object(Bucket="archive", Key=key)["Body"].read() for key in keys)
    assert [json.loads(line) for line in gzip.decompress(joined).splitlines()] == [
        {"number": number, "time": 1000, "attempt": 1, "replica": "worker-0", "text": text}
        for number, text in enumerate(["é", "\x1b[1mb", "c"], 1)
    ]
