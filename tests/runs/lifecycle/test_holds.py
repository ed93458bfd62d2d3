"""Runs that wait for others, and the pause before a restart."""

from datetime import timedelta

import pytest

from compute.models import QueueEntry
from runs import tasks
from runs.lifecycle.stopping import request_stop

COMMAND = [{"kind": "phase", "phase": "command"}]


def test_run_joins_the_queue_once_all_that_it_names_have_succeeded(admitted_run, reconciled, finish):
    first, second = admitted_run(name="prepare"), admitted_run(name="tokenize")
    last = admitted_run(after=[first.number, second.pk])
    assert (last.state, last.waiting) == ("queued", "It waits for prepare #1, tokenize #2 to succeed.")
    finish(reconciled(first), 0)
    reconciled(first)
    assert reconciled(last).waiting == "It waits for tokenize #2 to succeed."
    assert not QueueEntry.objects.exists()
    finish(reconciled(second), 0)
    reconciled(second), reconciled(last)
    tasks.admit(last.group_id)
    assert reconciled(last).state == "starting"


def test_failure_passes_down_a_chain(admitted_run, reconciled, finish, api, member):
    first = admitted_run(name="prepare")
    second = admitted_run(name="train", after="1")
    third = admitted_run(after="#2")
    finish(reconciled(first), 1)
    reconciled(first)
    assert api(member).delete(f"/api/v1/runs/{first.pk}").status_code == 409
    reconciled(second), reconciled(third)
    failure = api(member).get(f"/api/v1/runs/{third.pk}").json()["failure"]
    assert failure["cause"] == "prerequisite"
    assert failure["message"] == "It never started: it was to run after train #2, which failed."
    assert api(member).delete(f"/api/v1/runs/{first.pk}").status_code == 204


def test_stopped_run_stays_out_of_the_queue(admitted_run, reconciled, finish, member):
    first = admitted_run()
    request_stop(held := admitted_run(after=[1]), actor=member)
    finish(reconciled(first), 0)
    reconciled(first)
    assert (reconciled(held).state, QueueEntry.objects.count()) == ("stopped", 0)


def test_launch_refuses_what_can_never_succeed(
    admitted_run, reconciled, member, outsider, api, other_project
):
    request_stop(stopped := admitted_run(name="old"), actor=member)
    reconciled(stopped)

    def refusal(user, after):
        response = api(user).post("/api/v1/runs", {"job": {"command": "true", "after": after}})
        assert response.status_code == 400
        return response.text

    assert "old #1 has ended without success." in refusal(member, [1])
    assert "The project has no run 7." in refusal(member, "7")
    assert f"The project has no run {stopped.pk}." in refusal(outsider, [stopped.pk])


def test_preview_says_what_it_waits_for_and_no_version_keeps_it(admitted_run, api, member):
    first = admitted_run(name="same")
    body = {"job_name": "same", "settings": {"after": "1"}}
    assert "waits for same #1" in api(member).post("/api/v1/runs/preview", body).json()["waiting"]["message"]
    assert admitted_run(name="same", after=[1]).version == first.version


@pytest.mark.parametrize(("minutes", "pauses"), [([0] * 4, [0, 2, 4, 8]), ([0, 0, 11, 0], [0, 2, 0, 2])])
def test_pause_doubles_until_an_attempt_lasts(
    admitted_run, reconciled, finish, report, clock, minutes, pauses
):
    run, waited = admitted_run(max_restarts=4), []
    for lasting in minutes:
        report(reconciled(run), events=COMMAND)
        reconciled(run)
        clock.now += timedelta(minutes=lasting)
        finish(run, 1)
        for seconds in range(20):
            reconciled(run)
            if QueueEntry.objects.exists():
                waited.append(seconds)
                break
            assert "in a row, so it pauses for" in run.waiting
            clock.now += timedelta(seconds=1)
        tasks.admit(run.group_id)
    assert waited == pauses
    finish(reconciled(run), 1)
    assert (reconciled(run).state, run.attempt) == ("failed", 5)
