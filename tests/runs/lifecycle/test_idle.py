from datetime import timedelta

import pytest

from runs.ports.idle import note_use

COMMAND = [{"kind": "phase", "phase": "command"}]
SKEWED = 10**6  # the replica's clock is far from the server's


@pytest.fixture
def run(admitted_run, reconciled, report, clock):
    started = reconciled(admitted_run(nodes=2, ports=[8888], idle_limit="1m", max_restarts=3))
    report(started, 0, events=COMMAND), report(started, 1, events=COMMAND)
    return reconciled(started)


@pytest.fixture
def live(run, reconciled, report, clock):
    began = clock.now

    def for_seconds(seconds, ranks=(0, 1), **readings):
        """Each replica uses what a polled notebook server does. `readings` are the second one's."""
        for _ in range(0, seconds, 10):
            clock.now += timedelta(seconds=10)
            step = SKEWED + (clock.now - began).seconds
            for rank in ranks:
                own = {"cpu": 0.03, "memory": 1e9} | (readings if rank else {})
                points = [(f"system\tworker-{rank}/{name}", step, value) for name, value in own.items()]
                report(run, rank, points=points, lines=["200 GET /api/kernels"])
        return reconciled(run).state

    return for_seconds


def test_an_unused_run_is_stopped_and_says_why(run, live, finish, reconciled):
    assert (live(50), live(10)) == ("running", "stopping")
    finish(run, 143, 0), finish(run, 143, 1)
    assert (reconciled(run).state, run.attempt, run.failure_cause) == ("stopped", 1, "")
    assert run.events.last().message == "It was stopped because nobody used it for 1m, its idle limit."


def test_the_limit_counts_from_the_last_use(run, live):
    live(50)
    note_use(run.pk)
    assert (live(50), live(10)) == ("running", "stopping")


@pytest.mark.parametrize("work", [{"cpu": 0.9}, {"gpu0/use": 60}, {"disk_write": 5e6}])
def test_a_replica_that_computes_keeps_the_run_until_a_limit_after_it_stops(live, work):
    assert (live(100, **work), live(50), live(20)) == ("running", "running", "stopping")


def test_a_replica_that_is_not_heard_may_be_computing(live):
    assert (live(100, ranks=[0]), live(10, cpu=1.0)) == ("running", "running")


def test_a_long_bootstrap_is_not_idleness(run, live, report):
    report(run, 1, events=[{"kind": "phase", "phase": "bootstrap"}])
    assert live(100) == "running"
    report(run, 1, events=COMMAND)
    assert (live(50), live(10)) == ("running", "stopping")
