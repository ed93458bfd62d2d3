"""Whole made-up histories, with every pass audited by sums that share no code with the scheduler."""

import random
from collections import Counter
from dataclasses import replace
from math import inf

import pytest

from compute.scheduler import Admit, Evict, Queued, Quota, Taken, Wait, why_never
from compute.scheduler.quotas import Accounts
from compute.scheduler.values import Snapshot
from tests.support.scenes import node, request
from tests.support.simulation import Job, play


def any_history(seed):
    dice = random.Random(seed)
    nodes = [
        replace(
            node(str(n), gpus=dice.choice([2, 4, 8]), cpus=32, memory=128, model=dice.choice(["T4", "A100"])),
            shares_cards=dice.random() < 0.5,
            slots=dice.choice([3, 110]),
        )
        for n in range(dice.randint(1, 4))
    ]
    quotas = {
        project: Quota(
            dice.choice([None, 2000, 4000]), dice.choice([None, None, 16_000]), dice.random() < 0.8
        )
        for project in dice.sample("abc", dice.randint(0, 3))
    }
    accounts, jobs = Accounts(Snapshot(tuple(nodes), quotas=quotas)), []
    for number in range(70):
        shapes = [
            request(
                dice.choice([0, 0.3, 0.5, 1, 1, 2, 4]), dice.choice([0, 2, 8]), dice.choice([0, 32]), gpu_type
            )
            for gpu_type in dice.choices([None, None, "T4", "A100"], k=2)
        ]
        requests = dice.choice([shapes[:1], shapes[:1], shapes[:1] * 2, shapes])
        runtime, grace = dice.randint(100, 5000), dice.choice([0, 30])
        duration = dice.choice([inf, runtime, 3 * runtime]) + grace
        terms = dice.choice([-1, 0, 0, 1]), dice.choice("abc"), duration, dice.random() < 0.5
        entry = Queued(str(number), tuple(requests), *terms)
        if not (why_never(entry.requests, nodes) or accounts.why_never(entry)):
            jobs.append(Job(entry, dice.randint(0, 20_000), runtime, dice.choice([0, 300]), grace))
    return nodes, quotas, jobs


def assert_nothing_overfilled(snapshot, holders):
    used = Counter()
    nodes = {each.name: each for each in snapshot.nodes}
    for entry, placements in holders:
        assert tuple(placement.request for placement in placements) == entry.requests
        for placement in placements:
            asked, on = placement.request, nodes[placement.node]
            assert len(set(placement.cards)) == asked.card_count
            used[on.name, "cpus", on.milli_cpus] += asked.milli_cpus
            used[on.name, "memory", on.memory] += asked.memory
            used[on.name, "slots", on.slots] += 1
            for card in placement.cards:
                assert asked.gpu_type in (None, on.cards[card].model)
                used[on.name, card, 1000] += asked.card_share
            quota = snapshot.quotas.get(entry.project, Quota())
            for name in ("milli_gpus", "milli_cpus"):
                if getattr(quota, name) is not None and not (entry.preemptible and quota.may_borrow):
                    used[entry.project, name, getattr(quota, name)] += getattr(asked, name)
    assert [key for key, amount in used.items() if amount > key[2]] == []


@pytest.mark.parametrize("seed", range(10))
def test_nothing_is_overfilled_no_gang_is_split_and_every_run_finishes(seed):
    nodes, quotas, jobs = any_history(seed)
    entries = {job.entry.owner: job.entry for job in jobs}
    for snapshot, decisions in play(nodes, jobs, quotas):
        admissions = [each for each in decisions if isinstance(each, Admit)]
        holders = [(entries[each.owner], each.placements) for each in (*snapshot.running, *admissions)]
        assert_nothing_overfilled(snapshot, holders)
        answered = sorted(each.owner for each in decisions if not isinstance(each, Evict))
        assert answered == sorted(entry.owner for entry in snapshot.queue)
    assert [job.done for job in jobs] == [job.runtime for job in jobs]


def audit_preemptions(seed):
    nodes, quotas, jobs = any_history(seed)
    by_owner, promised, evictions = {job.entry.owner: job for job in jobs}, {}, []
    for snapshot, decisions in play(nodes, jobs, quotas):
        makers = [each for each in decisions if isinstance(each, Wait) and each.made_room]
        for eviction in (each for each in decisions if isinstance(each, Evict)):
            victim = by_owner[eviction.owner]
            assert victim.entry.preemptible
            assert snapshot.now >= victim.starts[-1] + victim.min_slice
            assert any(eviction.owner in maker.blockers for maker in makers)
            evictions.append(eviction)
        for maker in makers:
            promised.setdefault((maker.owner, len(by_owner[maker.owner].starts)), snapshot.now + 30)
    assert [key for key, time in promised.items() if by_owner[key[0]].starts[key[1]] > time] == []
    return evictions


def test_only_runs_that_allow_it_are_preempted_and_the_newcomer_starts_when_they_have_gone():
    evictions = [eviction for seed in (*range(20, 27), 159, 163) for eviction in audit_preemptions(seed)]
    assert {eviction.reclaims_quota for eviction in evictions} == {True, False}


@pytest.mark.parametrize("seed", [*range(40, 44), 161, 174, 175])
def test_first_in_the_queue_starts_no_later_than_it_was_told(seed):
    nodes, _, jobs = any_history(seed)
    nodes[0] = replace(nodes[0], taken=Taken(milli_cpus=1000))
    for job in jobs:  # one line, so that nobody can come ahead
        job.entry = replace(job.entry, priority=0, project="", duration=2 * job.runtime)
    by_owner, told = {job.entry.owner: job for job in jobs}, []
    for _, decisions in play(nodes, jobs):
        told += [
            each for each in decisions if isinstance(each, Wait) and each.position == 1 and each.starts_at
        ]
    assert told
    assert [wait for wait in told if by_owner[wait.owner].starts[0] > wait.starts_at] == []
