from datetime import timedelta

import pytest

COMMAND = [{"kind": "phase", "phase": "command"}]


@pytest.fixture
def run(admitted_run, reconciled, report, clock):
    started = reconciled(admitted_run(nodes=2, stall_limit="1m"))
    report(started, 0, events=COMMAND)
    return started


@pytest.fixture
def live(run, reconciled, report, clock):
    def for_seconds(seconds, ranks=(0, 1), first_says=lambda second: {}):
        for second in range(0, seconds, 10):
            clock.now += timedelta(seconds=10)
            for rank in ranks:
                report(run, rank, **({} if rank else first_says(second)))
        return reconciled(run).state

    return for_seconds


def test_telemetry_alone_is_a_stall(run, live, report, finish, reconciled):
    report(run, 1, events=COMMAND)
    telemetry = {"first_says": lambda second: {"points": [("system\tworker-0/cpu", second, 1.0)]}}
    assert (live(50, **telemetry), live(10, **telemetry)) == ("running", "stopping")
    finish(run, 134, 0), finish(run, 1, 1)
    assert (reconciled(run).state, run.failure_cause) == ("failed", "stalled")
    assert run.failure_message == "It stalled: it logged no metric and printed nothing for 1m."


@pytest.mark.parametrize(
    "sign",
    [
        lambda second: {"lines": ["epoch"]},
        lambda second: {"points": [("system\tprogress/done", second, 1.0)]},
        lambda second: {"live": f"{second}%"},
        lambda second: {"points": [("tensorboard\tloss", second, 1.0)]},
    ],
)
def test_one_rank_that_advances_speaks_for_all(run, live, report, sign):
    report(run, 1, events=COMMAND)
    assert live(90, first_says=sign) == "running"


def test_waiting_for_a_peer_to_install_is_no_stall(run, live, report):
    report(run, 1, events=[{"kind": "phase", "phase": "setup"}])
    assert live(90) == "running"


def test_time_out_of_contact_is_no_stall(run, live, report):
    report(run, 1, events=COMMAND)
    assert (live(90, ranks=[1]), live(50), live(20)) == ("running", "running", "stopping")
