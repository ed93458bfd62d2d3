import pytest

from jobstore.spec import read_job_file
from tests.jobstore.spec.examples import problems_of

SPEC = read_job_file("""
command: run
parameters:
  epochs: {default: 3, min: 1, max: 5000}
  rate: 1e-3
  label: base
  shuffle: true
  layers: [64, 32]
  optimizer: {default: adam, choices: [adam, sgd]}
  学習率: 0.5
""").spec


def job_with(parameter):
    return read_job_file(f"command: run\nparameters:\n  p: {parameter}").spec


@pytest.mark.parametrize(
    ("written", "kind", "default"),
    [
        ("3", "int", 3),
        ("'3'", "str", "3"),
        ("1e-3", "float", 0.001),
        ("false", "bool", False),
        ("2026-01-01", "str", "2026-01-01"),
        ("[1, 2.0, a]", "json", [1, 2.0, "a"]),
        ("{default: {a: null}}", "json", {"a": None}),
        ("{default: 1, type: float}", "float", 1.0),
        ("{default: 1, max: 1.5}", "float", 1.0),
        ("{default: 1, choices: [1, 0.5]}", "float", 1.0),
        ("{default: 1.10, type: str}", "str", "1.10"),
        ("{default: 8, choices: [8, auto]}", "str", "8"),
        ("{choices: [1, 2]}", "int", None),
        ("{help: Your name}", "str", None),
    ],
)
def test_the_type_is_declared_or_inferred(written, kind, default):
    parameter = job_with(written).parameters["p"]
    assert (parameter.type, repr(parameter.default), parameter.required) == (
        kind,
        repr(default),
        default is None,
    )


@pytest.mark.parametrize(
    ("written", "field", "words"),
    [
        ("{defualt: 1}", "p.defualt", 'Did you mean "default"'),
        ("{depth: 1}", "p.depth", "goes under default"),
        ("{default: 0,001}", "p.001", "0.001"),
        ("{default: 0, min: 1}", "p.default", "below the minimum"),
        ("{default: 1, min: 2, max: 0}", "p.min", "above the maximum"),
        ("{default: a, min: 1}", "p.min", "Only a number"),
        ("{default: c, choices: [a, b]}", "p.default", "Choose from a, b"),
        ("{choices: [1, 9], max: 5}", "p.choices.1", "above the maximum"),
        ("{default: 1.5, type: int}", "p.default", "whole number"),
        ("{type: integer}", "p.type", "int"),
        (".nan", "p.default", "finite"),
    ],
)
def test_a_bad_declaration_is_refused(written, field, words):
    [problem] = problems_of(job_with, written)
    assert (problem.field, problem.line) == (f"parameters.{field}", 3)
    assert words in str(problem)


@pytest.mark.parametrize(
    ("name", "given", "value"),
    [
        ("epochs", " 7 ", 7),
        ("epochs", "1e3", 1000),
        ("epochs", 4.0, 4),
        ("rate", "1", 1.0),
        ("rate", 1, 1.0),
        ("label", "007", "007"),
        ("label", "true", "true"),
        ("label", "", ""),
        ("shuffle", "False", False),
        ("shuffle", "on", True),
        ("shuffle", "0", False),
        ("layers", '{"a": [1.0]}', {"a": [1.0]}),
        ("layers", [8], [8]),
        ("学習率", "2e-5", 2e-5),
    ],
)
def test_a_value_gets_the_declared_type(name, given, value):
    values = SPEC.with_parameters({name: given}).parameter_values()
    assert repr(values) == repr(SPEC.parameter_values() | {name: value})


@pytest.mark.parametrize(
    ("name", "given", "words"),
    [
        ("epochs", "1.5", "whole number"),
        ("epochs", True, "whole number"),
        ("epochs", "", "found nothing"),
        ("epochs", "0", "from 1 to 5000"),
        ("epochs", "5001", "above the maximum"),
        ("epochs", "1e99", "too large"),
        ("rate", "0,001", "Use a point"),
        ("rate", "nan", "a number"),
        ("rate", "1e999", "too large"),
        ("rate", float("inf"), "finite"),
        ("rate", None, "needs a value"),
        ("label", 7, "Expected text"),
        ("shuffle", "maybe", "true or false"),
        ("layers", "[1,", "not JSON"),
        ("layers", "[NaN]", "finite"),
        ("layers", "[" * 20 + "]" * 20, "nested"),
        ("optimizer", "lion", "adam, sgd"),
        ("epoch", "1", 'Did you mean "epochs"'),
    ],
)
def test_a_bad_value_is_refused(name, given, words):
    [problem] = problems_of(SPEC.with_parameters, {name: given})
    assert problem.field == f"parameters.{name}"
    assert words in str(problem)


@pytest.mark.parametrize("values", [{}, {"p": ""}])
def test_a_required_parameter_needs_a_value(values):
    [problem] = problems_of(job_with("{type: str}").with_parameters, values)
    assert (problem.field, problem.message) == ("parameters.p", "This parameter needs a value.")


def test_an_untouched_form_changes_nothing():
    form = {name: parameter.to_text(parameter.default) for name, parameter in SPEC.parameters.items()}
    assert list(form.values()) == ["3", "0.001", "base", "true", "[64, 32]", "adam", "0.5"]
    assert SPEC.with_parameters(form) == SPEC


def test_parse_converts_or_refuses():
    assert SPEC.parameters["epochs"].parse("12") == 12
    assert "minimum" in problems_of(SPEC.parameters["epochs"].parse, "0")[0].message
