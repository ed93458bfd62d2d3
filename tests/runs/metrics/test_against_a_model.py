"""The store against plain lists, under retries, batches out of turn, group commits, restarts and folds."""

import math
import random
import struct
from contextlib import suppress

import pytest
from django.db import transaction

from runs.agent_api.batches import read_batch, store_batches
from runs.metrics.folding import fold_run
from runs.metrics.latest import last_values
from runs.models import Replica
from tests.support.reports import batch_body

ODD = [math.nan, math.inf, -math.inf, -0.0, 5e-324, 1.7e308]
KEYS = {0: ["a", "A"], 1: ["b"]}  # by rank


@pytest.fixture
def run(admitted_run):
    return admitted_run(nodes=2)


def bits(value):
    return struct.pack("d", float(value))


def some_points(dice, rank, attempt):
    stride = dice.choice([1, 1000, 2**40])
    value = dice.choice(
        [
            dice.random,
            lambda: dice.randrange(2**20) / 64,  # as float32 holds it
            lambda: dice.choice(ODD) if dice.random() < 0.1 else dice.gauss(),
        ]
    )
    return [
        (dice.choice(KEYS[rank]), (dice.randrange(300) + 9 * attempt) * stride, value())
        for _ in range(dice.choice([1, 5, 1500]))
    ]


@pytest.mark.parametrize("seed", range(10))
def test_store_reads_as_plain_lists_would_bit_for_bit(run, restart, series, seed):
    dice = random.Random(seed)
    attempts, sent, refused = [[]], {0: [], 1: []}, []
    for _ in range(20):
        replicas = list(Replica.objects.filter(attempt__run=run, attempt__ended_at=None))
        group = []
        for action in dice.choices(["log", "retry", "skip", "late"], [6, 3, 1, 1], k=dice.randint(1, 4)):
            replica = dice.choice(replicas)
            own, points = sent[replica.rank], some_points(dice, replica.rank, len(attempts))
            with suppress(IndexError):  # there is nothing to send again yet
                if action == "log":
                    own.append(read_batch(replica.pk, batch_body(len(own) + 1, points)))
                    attempts[-1] += points
                    group.append((own[-1], None))
                elif action == "retry":
                    group.append((dice.choice(own), None))
                elif action == "skip":
                    group.append((read_batch(replica.pk, batch_body(len(own) + 2, points)), 409))
                else:
                    group.append((dice.choice(refused), 401))
        with transaction.atomic():
            answers = store_batches([batch for batch, _ in group])
        assert [answer and answer.status for answer in answers] == [status for _, status in group]
        if dice.random() < 0.4:
            fold_run(run.pk)
        if dice.random() < 0.15:
            restart()
            refused += [
                read_batch(each.pk, batch_body(len(sent[each.rank]) + 1, points)) for each in replicas
            ]
            attempts, sent = [*attempts, []], {0: [], 1: []}

    for key in ("a", "A", "b"):
        standing, last = [], None
        for attempt in attempts:
            if own := [(step, value) for name, step, value in attempt if name == key]:
                begin, last = min(step for step, _ in own), own[-1][1]
                standing = [point for point in standing if point[0] < begin] + own
        found = series(key, points=10**6)
        assert list(zip(found["step"], map(bits, found["value"]), strict=True)) == [
            (step, bits(value)) for step, value in sorted(standing, key=lambda point: point[0])
        ]
        assert last_values([run.pk], [key])[run.pk, key] == (last if math.isfinite(last) else None)
        thinned, finite = series(key, points=3), [value for _, value in standing if math.isfinite(value)]
        assert thinned["count"] == len(standing)
        assert {min(finite), max(finite)} <= set(thinned["value"])
