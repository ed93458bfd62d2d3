import pytest

from jobstore.spec import Resources, Role, format_bytes, format_duration, read_job_file, spec_from_data
from tests.jobstore.spec.examples import EXAMPLE, problems_of


def read(text):
    return read_job_file(f"command: run\n{text}").spec


def test_every_key_is_read_with_its_type():
    file = read_job_file(EXAMPLE)
    spec = file.spec
    assert (file.format, file.warnings) == ("runyard", ())
    assert (spec.name, spec.environment_name, spec.framework) == ("fashion-ddp", "pytorch", "pytorch")
    assert (spec.pip, spec.secrets, spec.ports) == (("einops==0.8.0",), ("HF_TOKEN",), (8888,))
    assert (spec.stall_limit, spec.time_limit, spec.max_restarts) == (1200, 36000, 3)
    assert spec.parameter_values() == {"epochs": 3, "learning_rate": 0.001}
    assert [(mount.path, mount.read_only) for mount in spec.mounts] == [("/data", True), ("/scratch", False)]
    resources = Resources(gpus=1, gpu_type="A100-80G", cpus=4, memory=16 * 2**30)
    assert spec.resolved_roles() == {
        "worker": Role(replicas=2, command="torchrun train.py", resources=resources)
    }


def test_only_the_command_is_required():
    spec = read("name:\ntags:\n")
    assert (spec.code, spec.environment_name, spec.stop_grace, spec.time_limit) == (".", "python", 30, None)
    assert spec.to_data() == {"command": "run"}


def test_a_job_may_have_an_image_and_no_code():
    spec = read("code: null\nimage: registry.example/train:1.0")
    assert (spec.code, spec.environment_name) == (None, None)


def test_roles_take_from_the_job_what_they_leave_out():
    spec = read(
        "resources: {gpus: 1}\nroles:\n  chief:\n"
        "  ps: {replicas: 2, command: serve, resources: {}, group: cpu}"
    )
    assert spec.resolved_roles() == {
        "chief": Role(replicas=1, command="run", resources=Resources(gpus=1)),
        "ps": Role(replicas=2, command="serve", resources=Resources(), group="cpu"),
    }


def test_without_a_job_command_each_role_needs_its_own():
    [problem] = problems_of(read_job_file, "roles:\n  chief: {command: run}\n  ps: {replicas: 2}")
    assert (problem.field, problem.line) == ("roles.ps.command", 3)


def test_text_keeps_its_spelling():
    spec = read("name: 1.10\nenv: {A: 1.10, B: true, C: 007, D: , E: null, F: 1e3}\ntags: [2026, 画像]")
    assert spec.env == {"A": "1.10", "B": "true", "C": "007", "D": "", "E": "null", "F": "1e3"}
    assert (spec.name, spec.tags) == ("1.10", ("2026", "画像"))


def test_a_name_is_the_same_however_its_accents_are_stored():
    assert read("name: cafe\u0301").name == "caf\u00e9"


def test_all_problems_come_at_once_in_the_order_of_the_file():
    text = "name: x\nresources:\n  memory: 16\n  gpu: 1\ncomand: run\n"
    assert [str(problem) for problem in problems_of(read_job_file, text, "a.yaml")] == [
        "a.yaml:1: command: The job has no command. Add one, such as: command: python train.py",
        "a.yaml:3: resources.memory: The number 16 is ambiguous without a unit. "
        "Write a size such as 512Mi, 16Gi or 16GB.",
        'a.yaml:4: resources.gpu: Unknown key "gpu". Did you mean "gpus"?',
        'a.yaml:5: comand: Unknown key "comand". Did you mean "command"?',
    ]


@pytest.mark.parametrize(
    ("text", "field", "words"),
    [
        ('name: "a\\tb"', "name", "control character"),
        (f"name: {'x' * 101}", "name", "Shorten it to 100"),
        ("image: a b", "image", "registry/name:tag"),
        ("bootstrap: [ls, pwd]", "bootstrap", "shell command"),
        ("pip: einops", "pip", "Expected a list"),
        ("pip: [ok, -r requirements.txt]", "pip.1", "option of pip"),
        ("pip: [a --index-url x]", "pip.0", "option of pip"),
        ("pip: [./lib]", "pip.0", "a path"),
        ("pip: [a-1.0-py3-none-any.whl]", "pip.0", "local file"),
        ("pip: ['a @ file:///tmp/a']", "pip.0", "local file"),
        ("pip: ['a @ git+file:///tmp/a']", "pip.0", "local file"),
        ("pip: [einops=0.8]", "pip.0", "not a requirement"),
        ("framework: pytorh", "framework", 'Did you mean "pytorch"'),
        ("nodes: 0", "nodes", "from 1 to 1024"),
        ("nodes: true", "nodes", "whole number"),
        ("roles: {Chief_1: {}}", "roles.Chief_1", "lowercase"),
        ("roles: {a: {replica: 2}}", "roles.a.replica", '"replicas"'),
        ("roles: {a: {replicas: 1000}, b: {replicas: 1000}}", "roles", "2000 replicas"),
        ("resources: {gpus: 1.5}", "resources.gpus", "whole number"),
        ("resources: {cpus: -1}", "resources.cpus", "cores"),
        ("resources: {memory: lots}", "resources.memory", "16Gi"),
        ("resources: 4", "resources", "Expected a mapping"),
        ("env: [A=1]", "env", "NAME: value"),
        ("env: {A-B: x}", "env.A-B", "not a variable name"),
        ("env: {RUNYARD_TOKEN: x}", "env.RUNYARD_TOKEN", "Runyard sets"),
        ("secrets: [RUNYARD_URL]", "secrets.0", "Runyard sets"),
        ("mounts: [{dataset: a}]", "mounts.0.path", "no path"),
        ("mounts: [{path: /a}]", "mounts.0", "one dataset or one workspace"),
        ("mounts: [{dataset: a, path: /a/../b}]", "mounts.0.path", "absolute path"),
        ("mounts: [{dataset: a, path: /a, read_only: false}]", "mounts.0.read_only", "read-only"),
        ("mounts: [{dataset: a, path: /a}, {dataset: b, path: /a/}]", "mounts.1.path", "Two mounts"),
        ("ports: [70000]", "ports.0", "65535"),
        ("max_restarts: 11", "max_restarts", "from 0 to 10"),
        ("time_limit: 90", "time_limit", "ambiguous"),
        ("time_limit: 1:30", "time_limit", "1h30m"),
        ("time_limit: 0s", "time_limit", "from 1s"),
        ("stop_grace: 2h", "stop_grace", "to 1h"),
        (f"tags: [{'a,' * 33}]", "tags", "at most 32"),
    ],
)
def test_a_bad_value_is_named_with_its_line(text, field, words):
    [problem] = problems_of(read, text)
    assert (problem.file, problem.line, problem.field) == ("job.yaml", 2, field)
    assert words in str(problem)


@pytest.mark.parametrize(
    ("text", "field"),
    [
        ("environment: python\nimage: python", "image"),
        ("nodes: 2\nroles: {a: {}}", "nodes"),
        ("env: {TOKEN: x}\nsecrets: [TOKEN]", "env.TOKEN"),
    ],
)
def test_keys_that_exclude_each_other(text, field):
    assert [problem.field for problem in problems_of(read, text)] == [field]


@pytest.mark.parametrize(
    "requirement",
    ["numpy>=1,<3", "ray[default] == 2.9", "a; python_version < '3.12'", "a @ git+https://git.example/a@v1"],
)
def test_requirements_are_kept_as_written(requirement):
    assert read(f"pip:\n- {requirement}").pip == (requirement,)


@pytest.mark.parametrize(
    ("written", "size", "shortest"),
    [
        ("16Gi", 16 * 2**30, "16Gi"),
        ("16 GiB", 16 * 2**30, "16Gi"),
        ("16GB", 16 * 10**9, "16G"),
        ("1.5gi", 1536 * 2**20, "1536Mi"),
        ("1001B", 1001, "1001B"),
    ],
)
def test_sizes(written, size, shortest):
    assert read(f"resources: {{memory: {written}}}").resources.memory == size
    assert format_bytes(size) == shortest


@pytest.mark.parametrize(
    ("written", "seconds", "shortest"),
    [("90s", 90, "1m30s"), ("1h 30m", 5400, "1h30m"), ("1.5h", 5400, "1h30m"), ("2d", 172800, "2d")],
)
def test_durations(written, seconds, shortest):
    assert read(f"time_limit: {written}").time_limit == seconds
    assert format_duration(seconds) == shortest


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("parameters: {shuffle: no}", '"no" is read as text'),
        ("parameters:\n  rate: 0,001", '"0,001" is read as text'),
        ("parameters: {epochs: '3'}", '"3" is read as text'),
        ("parameters: {agent: 007}", "read as the number 7"),
        ("bootstrap: echo “hello”", "curly quotes"),
        ("bootstrap: make \\\n  all", "backslash"),
    ],
)
def test_a_doubtful_spelling_gets_a_warning(text, words):
    [warning] = read_job_file(f"command: run\n{text}").warnings
    assert words in warning


def test_settings_replace_merge_and_clear():
    spec = read_job_file(EXAMPLE).spec.with_settings(
        {
            "resources": {"gpus": "0.5", "gpu_type": None, "cpus": ""},
            "env": {"EMPTY": "", "LOG_LEVEL": None, "SEED": 1},
            "time_limit": "2h",
            "stall_limit": None,
            "max_restarts": "2",
            "image": "python:3.12",
            "command": "a\r\nb",
        }
    )
    assert spec.resources == Resources(gpus=0.5, memory=16 * 2**30)
    assert spec.env == {"EMPTY": "", "SEED": "1"}
    assert (spec.time_limit, spec.stall_limit, spec.max_restarts) == (7200, None, 2)
    assert (spec.image, spec.environment, spec.command, spec.name) == (
        "python:3.12",
        None,
        "a\nb",
        "fashion-ddp",
    )


def test_bad_settings_name_their_fields():
    settings = {"resources": {"memory": 16}, "time_limt": None, "command": None}
    problems = problems_of(read("").with_settings, settings)
    assert {problem.field for problem in problems} == {"resources.memory", "time_limt", "command"}


@pytest.mark.parametrize("command", ["a\0b", "a\ud800", " ", 7])
def test_data_that_could_not_be_stored_or_run_is_refused(command):
    assert [problem.field for problem in problems_of(spec_from_data, {"command": command})] == ["command"]


def test_a_spec_too_large_for_a_file_is_refused():
    [problem] = problems_of(spec_from_data, {"command": "run", "env": dict.fromkeys("ABCDE", "x" * 30_000)})
    assert "128KiB" in problem.message
