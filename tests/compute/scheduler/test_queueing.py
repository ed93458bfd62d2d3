"""Order, backfill and what a waiting run is told."""

from dataclasses import replace
from math import inf

import pytest

from compute.scheduler import Past, Taken
from tests.support.scenes import HOUR, admitted, decide, node, queued, request, running
from tests.support.simulation import Job, play

EIGHT = [node(gpus=8)]


def test_priority_comes_before_age():
    queue = queued("low", cpus=1, priority=-1), queued("normal", cpus=1), queued("high", cpus=1, priority=1)
    assert admitted(decide([node(cpus=2)], *queue)) == ["high", "normal"]


def test_projects_take_turns_and_each_keeps_its_own_order():
    queue = [queued(f"{project}{n}", project=project, gpus=1) for project in "ab" for n in range(6)]
    decisions = decide(EIGHT, *queue, running=(running("old", range(2), project="a", since=0),))
    assert admitted(decisions) == ["b0", "b1", "a0", "b2", "a1", "b3"]
    assert [decisions[owner].position for owner in ("a2", "b4", "a3", "b5")] == [1, 2, 3, 4]


def test_project_that_has_just_had_the_only_gpu_lets_another_have_it():
    past = (Past("a", (request(gpus=1),), -HOUR, 0),)
    queue = queued("a", project="a", gpus=1), queued("b", project="b", gpus=1)
    assert admitted(decide([node(gpus=1)], *queue, past=past)) == ["b"]


def test_run_that_has_led_its_project_for_long_is_held_back_by_fair_share_no_more():
    held = (running("old", range(6), project="a"),)
    for hours, first in ((5, "b"), (7, "a")):
        leader = replace(queued("a", project="a", gpus=2), leads_since=-hours * HOUR)
        assert admitted(decide(EIGHT, leader, queued("b", project="b", gpus=2), running=held)) == [first]


@pytest.mark.parametrize(
    ("ends", "large", "limit", "passes"),
    [
        (3, 8, 3, True),
        (3, 8, 3.01, False),
        (3, 8, inf, False),
        (3, 6, inf, True),  # the large run will not need its cards
        (inf, 8, 1, True),
        (inf, 8, 2, False),
    ],
)
def test_small_run_passes_a_large_one_only_if_it_does_not_delay_it(ends, large, limit, passes):
    queue = queued("large", gpus=large), queued("small", gpus=2, limit=limit)
    decisions = decide(EIGHT, *queue, running=(running("old", range(5), ends=ends),))
    assert admitted(decisions) == ["small"] * passes
    assert decisions["large"].starts_at == (ends * HOUR if ends < inf else None)
    if not passes:
        assert (
            "kept for a run that is ahead" in decisions["small"].message,
            decisions["small"].blockers,
        ) == (
            True,
            ("large",),
        )


def test_queue_for_one_model_does_not_block_another():
    nodes = [node("a", gpus=8, model="H100"), node("b", gpus=8, model="T4")]
    held = running("x", range(8), "a"), running("y", range(4), "b", ends=2)
    queue = [queued(f"h{n}", gpus=8, cpus=64, gpu_type="H100") for n in range(3)]
    assert admitted(decide(nodes, *queue, queued("t4", gpus=4, cpus=64, gpu_type="T4"), running=held)) == [
        "t4"
    ]
    # And its first has a reservation of its own.
    decisions = decide(
        nodes, *queue, queued("t8", gpus=8, gpu_type="T4"), queued("any", gpus=1), running=held
    )
    assert (admitted(decisions), decisions["t8"].starts_at) == ([], 2 * HOUR)


@pytest.mark.parametrize("limit", [inf, 1.5 * HOUR])
@pytest.mark.parametrize("project", ["own", "other"])
def test_large_run_starts_though_small_ones_never_stop_coming(limit, project):
    small = replace(queued("", gpus=1, project=project), duration=limit)
    stream = [Job(replace(small, owner=str(n)), n * 200, 3000 + n % 7 * 100) for n in range(150)]
    large = Job(queued("large", 2, gpus=8, project="own"), 4000, HOUR)
    for _ in play([node("a", gpus=8), node("b", gpus=8)], [*stream, large]):
        if large.starts:
            break
    assert large.wait < 2 * HOUR


def test_each_run_in_line_is_told_when_it_should_start_until_one_has_no_limit():
    queue = [queued(str(n), gpus=8, limit=limit) for n, limit in enumerate([2, 1, inf, 1])]
    decisions = decide(EIGHT, *queue, running=(running("old", range(8), ends=3),))
    assert [wait.starts_at for wait in decisions.values()] == [3 * HOUR, 5 * HOUR, 6 * HOUR, None]


def test_blockers_are_only_the_runs_in_the_way():
    held = running("cpu", (), cpus=1, ends=1), running("gpu", range(6), ends=2), running("late", [6], ends=9)
    wait = decide(EIGHT, queued("run", gpus=4), running=held)["run"]
    assert (wait.blockers, wait.starts_at) == (("gpu",), 2 * HOUR)


@pytest.mark.parametrize(
    ("entry", "reason"),
    [
        (queued("run", gpus=8), "It needs 8 GPUs on one node. 8 GPUs are free, but at most 4 on one node."),
        (queued("run", 3, gpus=4), "It needs 12 GPUs, and the group has 8 GPUs free."),
        (
            queued("run", 2, gpus=4, gpu_type="A100", cpus=40),
            "It needs 80 CPUs, and the group has 64 CPUs free.",
        ),
        (queued("run", gpus=4, cpus=40), "It needs 40 CPUs on one node. 64 CPUs are free, but at most 32 on"),
    ],
)
def test_reason_gives_the_figures(entry, reason):
    nodes = [replace(node(name, gpus=8), taken=Taken(cards=4, milli_cpus=32_000)) for name in "ab"]
    assert decide(nodes, entry)["run"].message.startswith(reason)


def test_reason_tells_a_gang_how_many_of_its_replicas_would_fit():
    nodes = [
        replace(node(name, gpus=8), taken=Taken(cards=n)) for name, n in zip("abc", (0, 1, 1), strict=True)
    ]
    assert decide(nodes, queued("run", 2, gpus=8))["run"].message.startswith(
        "Each of 2 replicas needs 8 GPUs on one node. The group has 22 GPUs free, but room for only 1"
    )


def test_nothing_is_reserved_for_a_run_that_waits_for_foreign_pods():
    nodes = [replace(node(gpus=8), taken=Taken(milli_cpus=100))]
    assert admitted(decide(nodes, queued("all", gpus=8, cpus=64), queued("one", gpus=1))) == ["one"]
