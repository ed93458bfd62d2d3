"""Preemption, and the quotas that it serves."""

from dataclasses import replace

import pytest

from compute.scheduler import Evict, Quota
from tests.support.scenes import HOUR, admitted, decide, evicted, node, queued, running
from tests.support.simulation import Job, play

EIGHT = [node(gpus=8)]
HALVES = {"a": Quota(4000), "b": Quota(4000)}


def test_only_as_many_runs_are_preempted_as_make_room_the_lowest_and_newest_first():
    held = (
        running("firm", [0, 1], priority=-1),
        running("normal", [2, 3], evictable=0, since=-1),
        running("old", [4, 5], priority=-1, evictable=0, since=-9),
        running("new", [6, 7], priority=-1, evictable=0, since=-2, grace=30),
        running("no gpu", [], priority=-1, evictable=0, since=-0.1),
    )
    decisions = decide(EIGHT, queued("urgent", gpus=2, priority=1), running=held)
    wait = decisions["urgent"]
    assert (evicted(decisions), wait.starts_at, wait.made_room) == (["new"], 30, True)
    assert evicted(decide(EIGHT, queued("urgent", gpus=6, priority=1), running=held)) == [
        "new",
        "normal",
        "old",
    ]
    assert evicted(decide(EIGHT, queued("equal", gpus=6), running=held)) == []


def test_nobody_is_preempted_unless_the_newcomer_then_fits():
    held = running("firm", [0], ends=5), running("soft", range(1, 8), evictable=0)
    decisions = decide(EIGHT, queued("urgent", gpus=8, priority=1), running=held)
    assert (evicted(decisions), decisions["urgent"].starts_at) == ([], 5 * HOUR)


def test_minimum_slice_is_honoured_and_the_node_is_kept_meanwhile():
    held = running("ripe", range(4), evictable=0), running("fresh", [4, 5], evictable=0.5)
    decisions = decide(EIGHT, queued("urgent", gpus=8, priority=1), queued("small", gpus=1), running=held)
    assert (evicted(decisions), admitted(decisions), decisions["urgent"].starts_at) == ([], [], HOUR / 2)


def test_nobody_more_is_preempted_while_the_first_victim_checkpoints():
    held = (
        running("leaving", range(4), evictable=0, leaving=True, ends=0.5),
        running("other", range(4, 8), evictable=0),
    )
    decisions = decide(EIGHT, replace(queued("urgent", gpus=4, priority=1), made_room=True), running=held)
    assert (evicted(decisions), decisions["urgent"].made_room) == ([], True)


def test_room_goes_to_the_run_that_it_was_made_for():
    queue = queued("higher", gpus=8, priority=1), replace(queued("maker", gpus=8), made_room=True)
    assert admitted(decide(EIGHT, *queue)) == ["maker"]


def test_run_that_would_end_within_its_grace_is_left_to_end():
    held = (running("soft", range(8), evictable=0, ends=0.01, grace=60),)
    assert evicted(decide(EIGHT, queued("urgent", gpus=8, priority=1), running=held)) == []


def test_only_a_preemptible_run_borrows_idle_quota():
    held = (running("own", range(3), project="a", ends=2),)
    queue = queued("firm", gpus=4, project="a"), queued("small", gpus=1, project="a")
    decisions = decide(
        EIGHT,
        *queue,
        queued("soft", gpus=5, project="a", preemptible=True, limit=1),
        running=held,
        quotas=HALVES,
    )
    assert admitted(decisions) == ["soft"]
    firm = decisions["firm"]
    assert firm.message.startswith("Its project's quota is 4 GPUs. It needs 4 GPUs, with 1 GPU left.")
    assert (firm.starts_at, firm.blockers, decisions["small"].blockers) == (2 * HOUR, ("own",), ("firm",))


def test_project_that_may_not_borrow_stays_within_its_quota():
    queue = [queued(name, gpus=3, project="a", preemptible=True) for name in ("one", "two")]
    assert admitted(decide(EIGHT, *queue, quotas={"a": Quota(4000, may_borrow=False)})) == ["one"]


def test_owner_takes_back_what_was_lent_and_no_more_whatever_the_priority():
    held = tuple(
        running(f"a{n}", [2 * n, 2 * n + 1], project="a", priority=1, evictable=0, since=n - 9)
        for n in range(4)
    )
    decisions = decide(EIGHT, queued("owner", gpus=4, project="b", priority=-1), running=held, quotas=HALVES)
    assert [each for each in decisions.values() if isinstance(each, Evict)] == [
        Evict("a3", True),
        Evict("a2", True),
    ]
    greedy = queued("greedy", gpus=6, project="b", preemptible=True)
    assert evicted(decide(EIGHT, greedy, running=held, quotas=HALVES)) == []


def test_borrower_comes_after_every_run_that_is_within_its_quota():
    queue = (
        queued("borrower", gpus=6, project="a", priority=1, preemptible=True),
        queued("owner", gpus=4, project="b"),
    )
    assert admitted(decide(EIGHT, *queue, quotas=HALVES)) == ["owner"]


def test_projects_without_a_quota_share_what_is_not_promised():
    queue = [queued(project, gpus=2, project=project) for project in "cde"]
    decisions = decide(EIGHT, *queue, queued("cpu", cpus=1, project="e"), quotas={"a": Quota(4000)})
    assert admitted(decisions) == ["c", "d", "cpu"]
    assert decisions["e"].message.startswith("The quotas of other projects leave 4 GPUs")


@pytest.mark.parametrize("quotas", [{"idle": Quota(1000)}, {"a": Quota(8000), "b": Quota(8000)}])
def test_quota_that_is_reserved_for_a_waiting_run_can_be_passed_like_a_node(quotas):
    nodes, held = [*EIGHT, node("t", gpus=8, model="T4")], (running("old", range(8), project="b", ends=10),)
    queue = (
        queued("large", gpus=8, gpu_type="A100", project="a"),
        queued("short", gpus=1, project="a", limit=9),
    )
    decisions = decide(nodes, *queue, running=held, quotas=quotas)
    assert (admitted(decisions), decisions["large"].starts_at) == (["short"], 10 * HOUR)


def test_run_that_waits_for_its_quota_leaves_the_nodes_to_other_projects():
    held = (running("own", range(2), project="a"),)
    queue = queued("blocked", gpus=4, project="a", priority=1), queued("other", gpus=4, project="b")
    assert admitted(decide(EIGHT, *queue, running=held, quotas=HALVES)) == ["other"]


def test_estimate_is_the_later_of_quota_and_room():
    nodes, quotas = [*EIGHT, node("b", gpus=8)], {"a": Quota(8000)}
    held = (running("old", range(8), "ab", project="x", ends=1, evictable=9),)
    queue = [queued(name, gpus=8, project="a", limit=10) for name in ("one", "two")]
    assert [wait.starts_at for wait in decide(nodes, *queue, running=held, quotas=quotas).values()] == [
        HOUR,
        11 * HOUR,
    ]
    held = running("own", [0], project="a", ends=1), running("other", [1], "ab", project="x")
    assert decide(nodes, queue[0], running=held, quotas=quotas)["one"].starts_at is None


@pytest.mark.parametrize(
    "quotas", [{}, {"idle": Quota(0)}, {"busy": Quota(16_000), "w": Quota(2000), "x": Quota(2000)}]
)
def test_busy_projects_large_run_does_not_starve(quotas):
    large = Job(queued("large", gpus=8, project="busy", limit=1), 5000, HOUR)
    jobs = [Job(queued("long", gpus=8, project="busy", limit=200), 0, 200 * HOUR), large]
    jobs += [Job(queued(str(n), gpus=1, project="wx"[n % 2], limit=2), n * 1800, 2 * HOUR) for n in range(60)]
    for _ in play([*EIGHT, node("b", gpus=8)], jobs, quotas):
        pass
    assert large.wait < 9 * HOUR
