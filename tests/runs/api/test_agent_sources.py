from runs.agent_api.sources import sources_of
from runs.models import Attempt, Replica
from runyard.records import LOG, qualified


def sources(run):
    return [sources_of(replica) for replica in Replica.objects.filter(attempt__run=run)]


def test_first_and_last_replica_guess_and_only_the_first_has_plain_keys(admitted_run):
    found = [(each["replica"], each["prefix"], each["guesses"]) for each in sources(admitted_run(nodes=3))]
    assert found == [
        ("worker-0", "", True),
        ("worker-1", "worker-1/", False),
        ("worker-2", "worker-2/", True),
    ]


def test_patterns_take_the_place_of_guesses_even_if_there_are_none(admitted_run):
    for patterns in ([], [r"L (?P<loss>\S+)"]):
        (own,) = sources(admitted_run(metric_patterns=patterns))
        assert (own["patterns"], own["guesses"]) == (patterns, False)


def test_counted_steps_go_on_in_a_later_attempt(admitted_run, report):
    run = admitted_run()
    loss, rate = qualified(LOG, "loss"), qualified(LOG, "rate")
    report(run, points=[(loss, 6, 0.5), (loss, 7, 0.4), (rate, 2, 1.0), ("own", 4, 1.0)])
    assert (sources(run)[0]["next_steps"], sources(run)[0]["next_sdk_step"]) == ({}, 0)
    Attempt.objects.filter(run=run).update(number=2)
    assert (sources(run)[0]["next_steps"], sources(run)[0]["next_sdk_step"]) == ({loss: 8, rate: 3}, 5)
