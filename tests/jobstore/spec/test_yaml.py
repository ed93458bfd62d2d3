import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from jobstore.spec import load_yaml, read_job_file
from tests.jobstore.spec.examples import EXAMPLE, problems_of


def load(text):
    return load_yaml(text, "job.yaml")


def test_values_follow_yaml_1_2():
    data = load("a: [1e-3, no, 1:30, 2026-01-01, 010, 0x1F, 10_000, 2026_01, true, ~, '1', !!str 2]\n3: x")
    assert json.dumps(data) == json.dumps(
        {"a": [0.001, "no", "1:30", "2026-01-01", 10, 31, 10000, "2026_01", True, None, "1", "2"], "3": "x"}
    )


@pytest.mark.parametrize("line_end", ["\r\n", "\r"])
def test_a_windows_file_reads_like_a_clean_one(line_end):
    text = "\ufeffcommand: |\n  python a.py \\\n    --fast\nname: x\n".replace("\n", line_end)
    assert load(text) == {"command": "python a.py \\\n  --fast\n", "name": "x"}


def test_anchors_and_merge_keys():
    data = load("a: &a {x: 1, y: 1}\nb: &b {x: 2, z: 2}\nc: {y: 3, <<: [*a, *b]}\nd: {<<: *a, x: 4}")
    assert (data["c"], data["d"]) == ({"x": 1, "y": 3, "z": 2}, {"x": 4, "y": 1})


def test_json_is_read_too():
    assert load(json.dumps({"name": "🚀"}, indent="\t")) == {"name": "🚀"}


def test_markers_around_a_single_document_are_harmless():
    assert load("---\na: 1\n---\n") == {"a": 1}


def test_typography_in_prose_is_kept():
    assert load("a: “Fast” mode\nb: |\n  \u3000段落\n  \tc") == {
        "a": "“Fast” mode",
        "b": "\u3000段落\n\tc",
    }


ALIAS_BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 200}]\n" for n in range(9))


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("", 1, "empty"),
        ("# nothing\n", 1, "empty"),
        ("- a\n- b", 1, "found a list"),
        ("command:python", 1, "Expected keys and values"),
        ("a: 1\nb: 2\na: 3", 3, "already given on line 1"),
        ("a: 1\n---\na: 2", 2, "several YAML documents"),
        ("a:\n\tb: 1", 2, "tab"),
        ("a:\n  b: 1\n\tc: 1", 3, "tab"),
        ("a: 1\nb: \0", 2, "NUL"),
        ('a: "\\0"', 1, "NUL"),
        ("a: \udc80", 1, "not valid UTF-8"),
        ("a: \x1b[0m", 1, "U+001B"),
        ("a: “python train.py”", 1, "curly quotes"),
        ("a: “note: this”", 1, "curly quotes"),
        ("a:\n\u00a0\u00a0b: 1", 2, "non-breaking"),
        ("a: |\n\u00a0\u00a0run\nb: 1", 2, "non-breaking"),
        ("a: 1\nb:\u00a02\nc: 3", 2, "non-breaking"),
        ("a: 3\u00a0", 1, "non-breaking"),
        ("a: 'open\nb: 1", 1, "never closed"),
        ("a: [1, 2\nb: 1", 1, '"]"'),
        ("a: 1\nb: echo note: this", 2, "Quote the value"),
        ("a: 1\nb\nc: 1", 2, "key: value"),
        ("a:\n    b: [1]\n  c: 1", 3, "Indent it"),
        ('a: "C:\\data"', 1, "backslash"),
        ("```yaml\na: 1\n```", 1, "Markdown"),
        ("a: *.txt", 1, "anchor"),
        ("a: &a [*a]", 1, "anchor"),
        ("a: {{ name }}", 1, "placeholder"),
        ("a: !!python/name:os.system x", 1, "tags"),
        ("a: {<<: 1}", 1, "Only mappings"),
        ("%YAML 1.3\n---\na: 1", 1, "version"),
        ('a: "\\UFFFFFFFF"', 1, "out of range"),
        pytest.param(ALIAS_BOMB, 3, "aliases expanded", id="alias bomb"),
        pytest.param(f"a: &a {'x' * 9000}\nb: [{'*a, ' * 99}]", 2, "aliases expanded", id="long alias"),
        pytest.param("a:\n" + "- " * 50_000, 2, "nested", id="deep nesting"),
        pytest.param("a: " + "é" * 140_000, None, "256 KiB", id="large file"),
    ],
)
def test_a_broken_file_names_its_cause(text, line, words):
    problem = problems_of(load, text)[0]
    assert (problem.file, problem.line) == ("job.yaml", line)
    assert words in str(problem)


def test_threads_read_and_write_independently():
    def round_trip(number):
        spec = read_job_file(EXAMPLE.replace("fashion-ddp", f"job-{number}")).spec
        return read_job_file(spec.to_yaml()).spec.name

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(round_trip, range(32))) == [f"job-{number}" for number in range(32)]
