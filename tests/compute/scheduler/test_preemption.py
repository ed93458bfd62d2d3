"""Preemption, and the quotas that it serves."""

from dataclasses import replace

from compute.scheduler import Evict, Quota
from tests.support.scenes import HOUR, admitted, decide, evicted, node, queued, running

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
    queue = queued("firm", gpus=2, project="a"), queued("small", gpus=1, project="a")
    decisions = decide(
        EIGHT, *queue, queued("soft", gpus=5, project="a", preemptible=True), running=held, quotas=HALVES
    )
    assert admitted(decisions) == ["soft"]
    firm = decisions["firm"]
    assert firm.message.startswith("Its project's quota is 4 GPUs. It needs 2 GPUs, with 1 GPU left.")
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
