"""Seeded random specs and damaged files."""

import json
import random

from accounts.errors import Refused
from jobstore.spec import format_bytes, format_duration, read_job_file, spec_from_data
from tests.jobstore.spec.examples import EXAMPLE

PIECES = [
    *"ab1 :#-'\"[]{},&*!|>%@`?=\\\n\t“”\u00a0\u2028\ufeff\x85\x1b画🚀",
    *["null", "true", "no", "1e3", "007", "<<", "---", "...", ": ", "- ", "\n  ", "\r\n", "~", ".inf"],
]


def text(rng):
    return "".join(rng.choices(PIECES, k=rng.randrange(5)))


def value(rng, depth=0):
    kinds = [
        lambda: text(rng),
        lambda: rng.choice([0, -1, 2**62, 1.0, 1e-7, 1e22, 0.1, True, False, None]),
        lambda: [value(rng, depth + 1) for _ in range(rng.randrange(3))],
        lambda: {text(rng): value(rng, depth + 1) for _ in range(rng.randrange(3))},
    ]
    return rng.choice(kinds if depth < 2 else kinds[:2])()


def valid_data(rng):
    optional = {
        "description": text(rng),
        "code": rng.choice([None, "src", "null"]),
        "resources": {"gpus": rng.choice([0, 0.25, 8]), "memory": format_bytes(rng.randrange(2**20) << 10)},
        "roles": {"1": {}, "ps": {"replicas": 2, "resources": {}, "command": text(rng) + "x"}},
        "env": {"A": text(rng), "true": text(rng)},
        "mounts": [{"dataset": "1", "path": "/a"}, {"workspace": "w", "path": "/b", "read_only": True}],
        "time_limit": format_duration(rng.randrange(1, 10**7)),
        "stop_grace": format_duration(rng.randrange(3) * 30),
        "parameters": {
            "z": {"default": value(rng)},
            "名": {"default": text(rng), "help": text(rng)},
            "1": {"choices": [text(rng) + "x", "1"]},
            "a": {"type": "float", "min": 0, "default": rng.choice([None, 1])},
        },
    }
    return {"command": f"{text(rng)}x{text(rng)}"} | {k: v for k, v in optional.items() if rng.random() < 0.7}


def test_a_spec_survives_json_and_yaml():
    rng = random.Random(1)
    for _ in range(250):
        spec = spec_from_data(valid_data(rng))
        stored = json.dumps(spec.to_data())
        for copy in (spec_from_data(json.loads(stored)), read_job_file(spec.to_yaml()).spec):
            assert copy == spec
            # Equality alone would miss a changed order, and 1 in place of 1.0.
            assert json.dumps(copy.to_data()) == stored


def test_sizes_and_durations_survive_formatting():
    rng = random.Random(2)
    for _ in range(200):
        size, seconds = rng.randrange(2000) * rng.choice([1, 1000, 1024]) ** 3, rng.randrange(1, 10**7)
        data = {"resources": {"memory": format_bytes(size)}, "time_limit": format_duration(seconds)}
        spec = spec_from_data({"command": "run", **data})
        assert (spec.resources.memory, spec.time_limit) == (size, seconds)


def test_a_damaged_file_is_read_or_refused_with_a_line():
    rng = random.Random(3)
    refusals = []
    for _ in range(400):
        start = rng.randrange(len(EXAMPLE))
        try:
            read_job_file(EXAMPLE[:start] + text(rng) + EXAMPLE[start + rng.randrange(8) :])
        except Refused as refusal:
            refusals.append(refusal.problems)
    assert len(refusals) > 200
    assert all(problems and all(problem.line for problem in problems) for problems in refusals)


def test_any_value_under_any_key_is_read_or_refused_with_a_field():
    rng = random.Random(4)
    refusals = []
    for _ in range(1500):
        section = data = valid_data(rng)
        while (
            isinstance(inner := section[key := rng.choice(list(section))], dict)
            and inner
            and rng.random() < 0.8
        ):
            section = inner
        section[key] = value(rng)
        try:
            spec_from_data(data)
        except Refused as refusal:
            refusals.append(refusal.problems)
    assert len(refusals) > 500
    assert all(problems and all(problem.field for problem in problems) for problems in refusals)
