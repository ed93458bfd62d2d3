"""Runs that end with their chief, staged with a backend that does as the test says."""

from datetime import timedelta

import pytest

from compute.backends.base import Mishap, Observation
from runs.lifecycle.stopping import request_stop
from runs.models import Run

COMMAND = [{"kind": "phase", "phase": "command"}]
SERVED = {"chief": {}, "ps": {}}
MIRRORED = {"chief": {}, "worker": {}}


@pytest.fixture
def started(admitted_run, reconciled, report, clock):
    def start(roles, **spec):
        run = reconciled(admitted_run(framework="tensorflow", roles=roles, **spec))
        for rank in range(len(roles)):
            report(run, rank, events=COMMAND)
        return reconciled(run)

    return start


@pytest.fixture
def end(backend, report):
    def exit_with(run, name, code, time, stopped=False):
        rank = run.attempts.get().replicas.get(role=name).rank
        exited = {"kind": "exited", "phase": "command", "exit_code": code, "time": time, "stopped": stopped}
        report(run, rank, events=[exited])
        backend.seen[f"{name}-0"] = Observation(True, code)

    return exit_with


def uploading(time):
    return [{"kind": "phase", "phase": "upload", "time": time}]


def causes(run):
    return list(run.attempts.get().replicas.values_list("cause", flat=True))


def test_servers_are_stopped_at_once_when_the_chief_has_finished(started, end, reconciled, backend):
    end(run := started(SERVED), "chief", 0, 1000)
    assert (reconciled(run).state, backend.calls[-1]) == ("stopping", "stop")
    end(run, "ps", 143, 2000, stopped=True)
    assert (reconciled(run).state, causes(run)) == ("succeeded", ["", ""])
    assert run.events.last().message == "chief-0 finished, which ends the run."


@pytest.mark.parametrize("is_seen_late", [False, True])
def test_helper_that_dies_first_fails_the_run(started, end, reconciled, report, is_seen_late):
    run = started(SERVED)
    report(run, 1, events=uploading(1000))
    end(run, "chief", 0, 2000)
    if is_seen_late:
        assert reconciled(run).state == "running"
    end(run, "ps", 7, 1000)
    assert reconciled(run).state == "failed"
    assert run.failure_message == "The command of ps-0 failed with exit code 7."


@pytest.mark.parametrize(
    ("code", "state", "message"),
    [(0, "succeeded", ""), (3, "failed", "The command of chief-0 failed with exit code 3.")],
)
def test_helper_that_dies_while_the_chief_uploads_decides_nothing(
    started, end, reconciled, report, code, state, message
):
    report(run := started(SERVED), 0, events=uploading(1000))
    end(run, "ps", 134, 2000)
    assert reconciled(run).state == "running"
    end(run, "chief", code, 3000)
    assert (reconciled(run).state, run.failure_message, bool(causes(run)[1])) == (state, message, bool(code))


def test_helper_lost_after_the_work_is_no_failure(started, end, reconciled, backend):
    end(run := started(SERVED), "chief", 0, 1000)
    backend.seen["ps-0"] = Observation(True, cause=Mishap.EVICTED, message="it was evicted")
    assert (reconciled(run).state, causes(run)) == ("succeeded", ["", ""])


def test_mirrored_worker_may_finish_after_the_chief(started, end, reconciled, backend):
    end(run := started(MIRRORED), "chief", 0, 1000)
    assert (reconciled(run).state, "stop" in backend.calls) == ("running", False)
    end(run, "worker", 0, 2000)
    assert (reconciled(run).state, run.events.last().message) == ("succeeded", "Every replica finished.")


@pytest.mark.parametrize("is_asked", [False, True])
def test_worker_that_lingers_is_stopped_after_the_grace_or_on_request(
    started, end, reconciled, backend, clock, member, is_asked
):
    end(run := started(MIRRORED, stop_grace="2m"), "chief", 0, 1000)
    reconciled(run)
    clock.now += timedelta(seconds=119)
    assert reconciled(run).state == "running"
    if is_asked:
        request_stop(run, actor=member)
    else:
        clock.now += timedelta(seconds=1)
    assert (reconciled(run).state, backend.calls[-1]) == ("stopping", "stop")
    end(run, "worker", 143, 2000, stopped=True)
    assert reconciled(run).state == "succeeded"


@pytest.mark.parametrize(("limit", "cause"), [("stall_limit", "stalled"), ("time_limit", "time_limit")])
def test_limits_hold_while_the_chief_works_and_not_while_it_uploads(
    started, reconciled, report, clock, limit, cause
):
    working, done = (started(SERVED, **{limit: "1m"}) for _ in range(2))
    report(done, 0, events=uploading(1000))
    for _ in range(7):
        clock.now += timedelta(seconds=10)
        for run in (working, done):
            report(run, 0), report(run, 1)
    assert [reconciled(run).attempts.get().cause for run in (working, done)] == [cause, ""]


@pytest.mark.parametrize(
    ("chief_ends", "ps_ends", "outcome"),
    [(5, 9, "preempted"), (-2, -3, "preempted"), (-5, 9, "succeeded")],
    ids=["after the stop began", "after its helper, by clocks that are behind", "before, but heard late"],
)
def test_chief_that_exits_well_because_its_helpers_were_stopped_has_not_succeeded(
    started, end, reconciled, clock, chief_ends, ps_ends, outcome
):
    run = started(SERVED)
    Run.objects.filter(pk=run.pk).update(preemption="It was preempted.")
    assert reconciled(run).state == "stopping"
    now_ms = int(clock.now.timestamp() * 1000)
    end(run, "ps", 143, now_ms + ps_ends * 1000, stopped=True)
    end(run, "chief", 0, now_ms + chief_ends * 1000)  # before the stop has reached it
    assert reconciled(run).attempts.get(number=1).outcome == outcome


def test_chief_that_exits_well_once_a_helper_is_evicted_has_not_succeeded(
    started, end, reconciled, backend, clock
):
    run = started(SERVED)
    backend.seen["ps-0"] = Observation(cause=Mishap.EVICTED, message="it was evicted")
    assert reconciled(run).state == "stopping"
    now_ms = int(clock.now.timestamp() * 1000)
    end(run, "chief", 0, now_ms + 1000)
    end(run, "ps", 143, now_ms + 2000, stopped=True)
    assert (reconciled(run).state, run.failure_cause) == ("failed", Mishap.EVICTED)
