import json
import random

import jsonschema
import pytest

from accounts.errors import Refused
from jobstore.spec import json_schema, read_job_file, spec_from_data

KEYS = [
    "train/loss",
    " padded ",
    "1.10",
    "null",
    "on",
    "007",
    "1e3",
    "a: b",
    "[x]",
    "#1",
    "損失",
    "a\u2028b",
    "1,5",
]


def random_panel(rng):
    kind = rng.choice(["line", "scatter", "bar", "histogram", "value"])
    optional = {"title": rng.choice(KEYS[:-2])}
    if kind in ("line", "scatter"):
        optional |= rng.choice([{"x": "step"}, {"x": "elapsed"}, {"x_key": rng.choice(KEYS)}])
        optional |= {
            "log_x": rng.random() < 0.5,
            "log_y": True,
            "y_min": 1e-7,
            "y_max": rng.choice([1, 1e22]),
        }
    if kind == "line":
        optional["smoothing"] = rng.choice([0, 0.6, 0.999])
    if kind == "histogram":
        optional["bins"] = rng.choice([1, 40, 200])
    chosen = {name: value for name, value in optional.items() if rng.random() < 0.6}
    return {"kind": kind, "keys": rng.sample(KEYS, rng.randrange(1, 4)), **chosen}


def test_panels_survive_yaml_and_fit_the_schema():
    rng, validator = random.Random(1), jsonschema.Draft202012Validator(json_schema())
    for _ in range(40):
        panels = [random_panel(rng) for _ in range(3)]
        spec = spec_from_data({"command": "true", "panels": panels})
        assert [list(panel.keys) for panel in spec.panels] == [panel["keys"] for panel in panels]
        copy = read_job_file(spec.to_yaml()).spec
        assert copy == spec
        assert json.dumps(copy.to_data()) == json.dumps(spec.to_data())
        validator.validate(spec.to_data())


@pytest.mark.parametrize(
    ("panel", "field", "words"),
    [
        ("{title: Loss}", "keys", "has no keys"),
        ("{keys: []}", "keys", "has no keys"),
        ("{keys: loss}", "keys", "Expected a list"),
        ('{keys: ["a\\tb"]}', "keys.0", "control character"),
        ("{keys: [a], kind: histogramm}", "kind", 'Did you mean "histogram"?'),
        ("{keys: [a], smooth: 0.5}", "smooth", 'Did you mean "smoothing"?'),
        ("{keys: [a], smoothing: 1}", "smoothing", "from 0 to 0.999"),
        ("{keys: [a], x: epoch}", "x", "x_key: epoch"),
        ("{keys: [a], x: step, x_key: epoch}", "x_key", "not both"),
        ("{keys: [a], kind: bar, smoothing: 0.5}", "smoothing", "A bar panel has no smoothing"),
        ("{keys: [a], y_min: 2, y_max: 1}", "y_max", "would end where it begins"),
        ("{keys: [a], log_y: true, y_min: 0}", "y_min", "cannot reach 0"),
        ("{keys: [a], x: clock, log_x: true}", "log_x", "no log scale"),
    ],
)
def test_a_mistake_is_named_with_its_line(panel, field, words):
    with pytest.raises(Refused) as refusal:
        read_job_file(f"command: run\npanels:\n  - {{keys: [fine]}}\n  - {panel}\n")
    (problem,) = refusal.value.problems
    assert (problem.field, problem.line) == (f"panels.1.{field}", 4)
    assert words in str(problem)
