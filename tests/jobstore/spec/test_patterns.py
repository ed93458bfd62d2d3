import pytest

from jobstore.spec import read_job_file, spec_from_data
from tests.jobstore.spec.examples import problems_of


@pytest.mark.parametrize(
    ("text", "patterns"), [("[]", ()), ("", None), (r"['L (?P<x>\S+)']", (r"L (?P<x>\S+)",))]
)
def test_patterns_and_their_absence_survive_storing(text, patterns):
    spec = read_job_file(f"command: run\nmetric_patterns: {text}").spec
    assert spec_from_data(spec.to_data()).metric_patterns == patterns


@pytest.mark.parametrize(
    ("pattern", "message", "cure"),
    [
        (r"loss=(?P<loss>\S+", "missing )", "before a bracket"),
        (r"loss=(?<loss>\S+)", "not a regular expression", "(?P<name>"),
        (r"(?P<val/loss>\S+)", "bad character in group name", "val__loss"),
        (r"(?P<x>a{99999999999999999999})", "too large", ""),
        (r"loss=(\S+)", "no named group", "(?P<loss>"),
        (r"(?P<step>\d+)", "no named group but step", "(?P<loss>"),
    ],
)
def test_unusable_pattern_is_refused_at_its_line(pattern, message, cure):
    (problem,) = problems_of(read_job_file, f"command: run\nmetric_patterns:\n  - '{pattern}'")
    assert (problem.field, problem.line) == ("metric_patterns.0", 3)
    assert message in problem.message
    assert cure in problem.cure
