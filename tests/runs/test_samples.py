import hashlib

import pytest

from runs.lifecycle.external import start_external_run
from runs.models import Replica
from runs.outputs import record_outputs
from runyard.samples import sample_path
from storage.manifest import FileEntry
from tests.support.attempts import next_attempt

PNG = b"\x89PNG\r\n\x1a\n and the rest"
SVG = b'<svg xmlns="http://www.w3.org/2000/svg"><script>alert(1)</script></svg>'


@pytest.fixture
def leave(api, member):
    """`leave(run, {path: bytes})` stores outputs of a replica of the run's latest attempt."""
    client = api(member)

    def store(run, files, rank=0):
        entries = [
            FileEntry(path, hashlib.sha256(data).hexdigest(), len(data)) for path, data in files.items()
        ]
        for entry in entries:
            assert (
                client.generic("PUT", f"/api/v1/uploads/{entry.sha256}", files[entry.path]).status_code < 300
            )
        record_outputs(Replica.objects.filter(attempt__run=run, rank=rank).latest("created_at"), entries, [])

    return store


@pytest.fixture
def ask(api, viewer):
    client = api(viewer)

    def get(run, route="", **query):
        response = client.get(f"/api/v1/runs/{run.pk}/samples{route}", query)
        assert response.status_code == 200, response.text
        return response.json()

    return get


def at(key, step, position=0, suffix=".txt"):
    return f"samples/{sample_path(key, step, position, suffix)}"


def test_keys_steps_and_samples_come_back(admitted_run, leave, ask, api, viewer):
    run = admitted_run()
    steps = {at("val/digits", step, 0, ".png"): PNG for step in (100, -3, 9)}
    listed = {at("val/digits", 10, position): f"text {position}".encode() for position in (10, 2)}
    leave(run, {**steps, **listed, at("val/digits", 100, 0, ".caption"): "a séven".encode()})

    assert [(each["key"], each["count"]) for each in ask(run)["results"]] == [("val/digits", 5)]
    assert ask(run, "/steps", key="val/digits")["steps"] == [-3, 9, 10, 100]
    assert [each["text"] for each in ask(run, "/at", key="val/digits", step=10)["samples"]] == [
        "text 2",
        "text 10",
    ]
    newest = ask(run, "/at", key="val/digits")
    (sample,) = newest["samples"]
    assert (newest["step"], sample["caption"], sample["text"], sample["replica"]) == (
        100,
        "a séven",
        None,
        None,
    )
    image = api(viewer).get(sample["image"], headers={"Accept": "image/png"})
    assert (image.content, image["Content-Type"], image["X-Content-Type-Options"]) == (
        PNG,
        "image/png",
        "nosniff",
    )


def test_odd_keys_stay_apart(admitted_run, leave, ask):
    run = admitted_run()
    keys = ["a", "A", "a/1_0.txt", "..", " a", "a%", "_", "x" * 250, "x" * 249, "\U0001f600" * 250]
    leave(run, {at(key, -(2**63), 99): key.encode() for key in keys})
    assert [each["key"] for each in ask(run)["results"]] == sorted(keys)
    for key in keys:
        assert [each["text"] for each in ask(run, "/at", key=key)["samples"]] == [key]


@pytest.mark.parametrize("content", [SVG, b"<html><script>alert(1)</script>", b""])
def test_what_only_claims_to_be_an_image_is_a_download(admitted_run, leave, ask, api, viewer, content):
    run = admitted_run()
    leave(run, {at("x", 1, 0, ".png"): content})
    response = api(viewer).get(ask(run, "/at", key="x")["samples"][0]["image"])
    assert response["Content-Type"] == "application/octet-stream"
    assert response["Content-Disposition"].startswith("attachment")
    assert response["X-Content-Type-Options"] == "nosniff"


def test_an_images_type_comes_from_its_bytes_and_its_run_must_have_it(admitted_run, leave, ask, api, viewer):
    run, other = admitted_run(), admitted_run()
    leave(run, {at("x", 1, 0, ".png"): b"\xff\xd8\xff\xe0"})
    address = ask(run, "/at", key="x")["samples"][0]["image"]
    assert api(viewer).get(address)["Content-Type"] == "image/jpeg"
    assert api(viewer).get(address.replace(run.pk, other.pk)).status_code == 404


def test_tab_is_shown_once_there_is_a_sample(admitted_run, leave, ask, browser_of, viewer):
    run, browser = admitted_run(), browser_of(viewer)
    leave(run, {f"output/{at('x', 1)}": b"a", "samples/.ab.partial": b"b", at("x", 1, 0, ".svg"): SVG})
    assert ask(run)["results"] == []
    assert ">Samples<" not in browser.get(f"/runs/{run.pk}/events").text
    leave(run, {at("x", 1): b"a"})
    assert ">Samples<" in browser.get(f"/runs/{run.pk}/events?live=1").text


def test_replicas_of_a_gang_share_a_key(admitted_run, leave, ask):
    run = admitted_run(nodes=11)
    for rank in (10, 2):
        leave(run, {at("x", 1): b"%d" % rank, f"output/{at('y', 1)}": b"no"}, rank)
    assert [(each["key"], each["count"]) for each in ask(run)["results"]] == [("x", 2)]
    found = ask(run, "/at", key="x")["samples"]
    assert [(each["replica"], each["text"]) for each in found] == [("worker-2", "2"), ("worker-10", "10")]
    assert ask(run, "/at", key="x", replica="worker-10")["count"] == 1


def test_a_later_attempt_replaces_all_of_a_step_that_it_logs_again(admitted_run, leave, ask):
    run = admitted_run()
    leave(run, dict.fromkeys([at("x", 1), at("x", 2), at("x", 2, 1), at("x", 2, 0, ".caption")], b"old"))
    next_attempt(run)
    leave(run, {at("x", 2): b"new"})
    shown = [ask(run, "/at", key="x", step=step)["samples"] for step in (1, 2)]
    assert [[(each["text"], each["caption"]) for each in step] for step in shown] == [
        [("old", None)],
        [("new", None)],
    ]


def test_external_run_has_samples_and_a_header_of_its_own(project, member, leave, ask, browser_of):
    run = start_external_run(project, "laptop", actor=member, parameters={}).attempt.run
    leave(run, {at("x", 1): b"a"})
    assert ask(run, "/steps", key="x")["steps"] == [1]
    for tab in ("samples", "system"):
        page = browser_of(member).get(f"/runs/{run.pk}/{tab}").text
        assert "launched elsewhere" in page and "Stop tracking" in page
        assert "Launch again" not in page and "Group " not in page
