"""Races and outages, staged with a backend that does as the test says."""

from datetime import timedelta

import psutil
import pytest
from django.db import IntegrityError
from django.utils import timezone

from compute.backends.base import Mishap, Observation, StartRefused, Unreachable
from compute.models import Allocation
from runs import tasks
from runs.lifecycle.leases import claim
from runs.lifecycle.reconciler import reconcile_run
from runs.lifecycle.states import IllegalMove, move
from runs.lifecycle.stopping import request_stop
from runs.models import Replica, Run, State
from runs.nudges import wake
from runs.waiting import Waits


def reconciled(run):
    reconcile_run(run.pk)
    run.refresh_from_db()
    return run


def raising(error):
    def fail():
        raise error

    return fail


def test_doubled_tasks_start_an_attempt_once(admitted_run, backend, local_group):
    run = admitted_run()
    for _ in range(3):
        tasks.admit(local_group.pk)
        tasks.reconcile(run.pk)
    assert (backend.calls.count("start"), run.attempts.count(), Allocation.objects.count()) == (1, 1, 1)


def test_routine_looks_are_spread_out_as_runs_grow_many(admitted_run, backend, monkeypatch):
    monkeypatch.setattr("runs.lifecycle.reconciler.ROUTINE_LOOKS_A_SECOND", 1 / 3600)
    run, _ = admitted_run(), admitted_run()
    Replica.objects.update(phase="command")
    assert round((reconciled(run).due_at - timezone.now()) / timedelta(hours=1)) == 2


def test_second_live_attempt_cannot_exist(admitted_run):
    with pytest.raises(IntegrityError):
        admitted_run().attempts.create(number=2)


def test_ended_run_cannot_move(admitted_run, backend, finish):
    finish(run := reconciled(admitted_run()), 0)
    with pytest.raises(IllegalMove):
        move(reconciled(run), State.RUNNING, "")


def test_worker_that_lost_its_lease_changes_nothing(admitted_run, backend, finish):
    finish(run := reconciled(admitted_run()), 0)

    def steal():
        Run.objects.update(leased_until=timezone.now())
        assert claim(run.pk)

    backend.during["observe"] = steal
    assert (reconciled(run).state, "remove" in backend.calls) == ("starting", False)


def test_leased_run_is_left_to_its_worker(admitted_run, backend):
    claim((run := admitted_run()).pk)
    reconcile_run(run.pk)
    assert backend.calls == []


def test_change_during_a_step_is_handled_at_once(admitted_run, backend):
    run = admitted_run()
    backend.during["start"] = lambda: wake(run.pk)
    reconcile_run(run.pk)
    assert backend.calls == ["start", "observe", "observe"]


@pytest.mark.parametrize("fault", [Unreachable("The cluster does not answer."), RuntimeError("a bug")])
def test_unreachable_is_not_missing(admitted_run, backend, fault):
    run = reconciled(admitted_run(max_restarts=3))
    backend.during["observe"] = raising(fault)
    reconciled(run)
    assert (run.state, run.attempt, bool(run.waiting), run.due_at is not None) == ("starting", 1, True, True)
    assert not {"stop", "kill", "remove"} & set(backend.calls)
    backend.during.clear()
    assert reconciled(run).waiting == ""


def test_replica_that_vanished_is_lost_and_not_started_again(admitted_run, backend):
    run = reconciled(admitted_run())
    backend.seen.clear()
    reconciled(run)
    assert (run.state, run.failure_cause, backend.calls.count("start")) == ("failed", "lost", 1)


def test_refused_start_fails_the_run_with_the_backends_words(admitted_run, backend):
    backend.during["start"] = raising(StartRefused("The disk is full."))
    run = reconciled(admitted_run())
    assert (run.state, run.failure_cause, run.failure_message) == ("failed", "start", "The disk is full.")
    assert not Allocation.objects.exists()


def test_capacity_is_held_until_the_backend_confirms_removal(admitted_run, backend, finish):
    finish(run := reconciled(admitted_run()), 3)
    backend.removable = False
    assert (reconciled(run).has_ended, Allocation.objects.count()) == (False, 1)
    backend.seen.clear()  # its ending is on record already
    backend.removable = True
    assert (reconciled(run).failure_cause, Allocation.objects.count(), run.due_at) == ("command", 0, None)


def test_stop_before_the_start_starts_nothing(admitted_run, backend, member):
    request_stop(run := admitted_run(), actor=member)
    assert (reconciled(run).state, "start" in backend.calls) == ("stopped", False)


def test_run_that_finished_as_the_stop_came_has_succeeded(admitted_run, backend, finish, member):
    finish(run := reconciled(admitted_run()), 0)
    request_stop(run, actor=member)
    assert reconciled(run).state == "succeeded"


def test_stop_after_a_failure_prevents_the_restart(admitted_run, backend, finish, member):
    finish(run := reconciled(admitted_run(nodes=2, max_restarts=1)), 1)
    assert reconciled(run).state == "stopping"
    request_stop(run, actor=member)
    finish(run, 143, rank=1)
    assert (reconciled(run).state, run.attempt) == ("stopped", 1)


def test_run_names_the_replica_that_failed_first(admitted_run, backend, finish):
    run = reconciled(admitted_run(nodes=2))
    finish(run, 1, rank=0, time=2000)
    finish(run, 7, rank=1, time=1000)
    assert reconciled(run).failure_message == "The command of worker-1 failed with exit code 7."


def test_agent_that_hangs_is_killed_after_the_grace(admitted_run, backend, member, monkeypatch):
    request_stop(run := reconciled(admitted_run(stop_grace="5m")), actor=member)
    began = timezone.now()
    for minutes, call in [(0, "stop"), (4, "stop"), (6, "kill")]:
        monkeypatch.setattr(timezone, "now", lambda minutes=minutes: began + timedelta(minutes=minutes))
        reconcile_run(run.pk)
        assert backend.calls[-1] == call


def test_time_limit_covers_all_attempts_but_not_the_queue(admitted_run, backend, finish, report, monkeypatch):
    clock = [timezone.now()]
    monkeypatch.setattr(timezone, "now", lambda: clock[0])

    def begin_and_run_for(minutes):
        report(reconciled(run), events=[{"kind": "phase", "phase": "command"}])
        reconciled(run)
        clock[0] += timedelta(minutes=minutes)

    run = admitted_run(time_limit="1h", max_restarts=5)
    begin_and_run_for(40)
    finish(run, 1)
    assert reconciled(run).state == "queued"
    clock[0] += timedelta(days=1)
    tasks.admit(run.group_id)
    begin_and_run_for(19)
    assert reconciled(run).state == "running"
    clock[0] += timedelta(minutes=2)
    assert reconciled(run).state == "stopping"
    finish(run, 143)
    assert (reconciled(run).state, run.failure_cause, run.attempt) == ("failed", "time_limit", 2)


@pytest.mark.parametrize("upload_reported_in_time", [True, False])
def test_job_that_finished_within_its_limit_succeeds_however_late_the_news(
    admitted_run, backend, finish, report, monkeypatch, upload_reported_in_time
):
    report(run := reconciled(admitted_run(time_limit="1h")), events=[{"kind": "phase", "phase": "command"}])
    reconciled(run)
    if upload_reported_in_time:
        report(run, events=[{"kind": "phase", "phase": "upload"}])
    later = timezone.now() + timedelta(hours=2)
    monkeypatch.setattr(timezone, "now", lambda: later)
    assert reconciled(run).state == ("running" if upload_reported_in_time else "stopping")
    finish(run, 0)
    assert (reconciled(run).state, run.failure_cause) == ("succeeded", "")


def test_first_to_fail_is_named_even_if_its_upload_made_it_the_last_to_end(
    admitted_run, backend, finish, report
):
    report(
        run := reconciled(admitted_run(nodes=2)),
        1,
        events=[{"kind": "phase", "phase": "upload", "time": 1000}],
    )
    finish(run, 1, rank=0, time=2000)
    assert reconciled(run).state == "stopping"
    finish(run, 7, rank=1, time=9000)
    assert reconciled(run).failure_message == "The command of worker-1 failed with exit code 7."


def test_eviction_is_blamed_and_not_the_peer_that_failed_for_it(admitted_run, backend, finish):
    run = reconciled(admitted_run(nodes=2))
    backend.seen["worker-1"] = Observation(cause=Mishap.EVICTED, message="its pod was evicted")
    finish(run, 1, rank=0)
    assert reconciled(run).state == "stopping"
    backend.seen["worker-1"] = Observation(True, 137, Mishap.EVICTED, "its pod was evicted")
    assert reconciled(run).failure_message == "worker-1 failed with exit code 137: its pod was evicted."


def test_agent_that_cannot_reach_the_server_is_explained_and_then_given_up(
    admitted_run, backend, monkeypatch
):
    run, began = reconciled(admitted_run()), timezone.now()
    backend.seen["worker-0"] = Observation(running_since=began)
    monkeypatch.setattr(timezone, "now", lambda: began + timedelta(minutes=1))
    assert "has not reached the server at http://testserver" in reconciled(run).waiting
    monkeypatch.setattr(timezone, "now", lambda: began + timedelta(minutes=31))
    assert reconciled(run).state == "stopping"
    backend.seen["worker-0"] = Observation(True, 137, Mishap.INTERRUPTED, "its pod was deleted")
    assert "has not reached the server" in reconciled(run).failure_message


def test_moving_up_the_queue_writes_no_events(admitted_run, member):
    alone = {"memory": f"{psutil.virtual_memory().total * 2 // 3 // 2**20}Mi"}
    _, *ahead, last = [admitted_run(resources=alone) for _ in range(8)]
    for run in ahead[:4]:
        request_stop(run, actor=member)
        tasks.admit(run.group_id)
    last.refresh_from_db()
    assert (Waits().of(last).position, last.events.filter(kind="waiting").count()) == (3, 1)


def test_node_is_not_lost_while_its_replica_still_reports(admitted_run, backend, report, monkeypatch):
    report(run := reconciled(admitted_run()), events=[{"kind": "phase", "phase": "command"}])
    backend.seen["worker-0"] = Observation(True, None, Mishap.NODE_LOST, "its node has stopped answering")
    assert (reconciled(run).state, run.waiting.endswith("but it still reports.")) == ("running", True)
    later = timezone.now() + timedelta(minutes=2)
    monkeypatch.setattr(timezone, "now", lambda: later)
    assert reconciled(run).failure_cause == "node_lost"


def test_stopping_replica_gets_time_to_upload_while_the_web_is_away(
    admitted_run, backend, report, member, monkeypatch
):
    report(run := reconciled(admitted_run()), events=[{"kind": "phase", "phase": "command"}])
    request_stop(run, actor=member)
    began = timezone.now()
    for minutes, call in [(0, "stop"), (5, "stop"), (11, "kill")]:
        monkeypatch.setattr(timezone, "now", lambda minutes=minutes: began + timedelta(minutes=minutes))
        assert ("has stopped reporting" in reconciled(run).waiting, backend.calls[-1]) == (minutes > 0, call)


def test_peer_that_does_not_confirm_its_stop_takes_no_blame(admitted_run, backend, finish):
    finish(run := reconciled(admitted_run(nodes=2)), 3)
    reconciled(run)
    backend.seen["worker-1"] = Observation(
        True, None, Mishap.LOST, "its node never confirmed that it had stopped"
    )
    assert reconciled(run).failure_message == "The command of worker-0 failed with exit code 3."
