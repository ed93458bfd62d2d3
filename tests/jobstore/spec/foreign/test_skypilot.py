import json

import pytest

from jobstore.spec import read_job_file
from jobstore.spec.foreign.reading import Supplied
from tests.jobstore.spec.examples import problems_of


def read(text, **supplied):
    file = read_job_file(text, "task.yaml", Supplied(**supplied))
    assert file.format == "skypilot"
    assert read_job_file(file.spec.to_yaml()).spec == file.spec
    return file


def warned(file):
    return {warning.split(": ")[1] for warning in file.warnings}


def test_an_ordinary_task_converts_without_a_warning():
    file = read("""
        name: moss
        num_nodes: 2
        workdir: .
        resources:
          cpus: 8+
          memory: 32+
          image_id: docker:lab/moss:2
          use_spot: yes
          ports: [6006, 7000-7001]
          labels: {team: bog}
          max_hourly_cost: 1.5
          job_recovery: {max_restarts_on_errors: 3}
        envs: {SIZE: 7, RATE: 1e-5, FAST: on, VERSION: 3.10}
        setup: make
        run: python train.py $SIZE
    """)
    assert file.warnings == ()
    assert file.spec.to_data() == {
        "name": "moss",
        "image": "lab/moss:2",
        "bootstrap": "make",
        "command": "python train.py $SIZE",
        "nodes": 2,
        "resources": {"cpus": 8, "memory": "32Gi"},
        "env": {"SIZE": "7", "RATE": "1e-5", "FAST": "True", "VERSION": "3.1"},
        "ports": [6006, 7000, 7001],
        "max_restarts": 3,
        "preemptible": True,
        "tags": ["team=bog"],
        "max_price_per_hour": "3",
        "platform": "skypilot",
    }


@pytest.mark.parametrize(
    ("resources", "gpus", "gpu_type", "warns"),
    [
        ("accelerators: V100", 1, "V100", False),
        ("gpus: A100-80GB:8", 8, "A100-80GB", False),
        ("accelerators: T4:0.5", 0.5, "T4", False),
        ("accelerators: {L4: 2}", 2, "L4", False),
        ("accelerators: {L4:2, A10G:2}", 2, "L4|A10G", False),
        ("accelerators: {L4, A10G}", 1, "L4|A10G", False),
        ("accelerators: ['H100:4', 'A100:8', 'H200:4']", 4, "H100|H200", True),
        ("accelerators: nvidia:80GB+:4", 4, None, True),
        ("any_of: [{accelerators: 'L4:2', cpus: 4}, {accelerators: {T4: 2}, cpus: 4}]", 2, "L4|T4", False),
        ("accelerators: L4\n  ordered: [{use_spot: true}, {use_spot: false}]", 1, "L4", True),
    ],
)
def test_accelerators_are_read_in_every_spelling(resources, gpus, gpu_type, warns):
    file = read(f"run: x\nresources:\n  {resources}")
    assert (file.spec.resources.gpus, file.spec.resources.gpu_type) == (gpus, gpu_type)
    assert bool(file.warnings) == warns


@pytest.mark.parametrize(
    ("memory", "mebibytes"), [("512MB", 512), ("2gb+", 2048), ("1.5", 1536), ("2x", 8192)]
)
def test_memory_is_in_powers_of_two(memory, mebibytes):
    assert read(f"run: x\nresources: {{cpus: 4, memory: {memory}}}").spec.resources.memory == mebibytes << 20


def test_a_task_for_tpus_converts_but_cannot_be_launched():
    assert "not a GPU" in read("run: x\nresources: {accelerators: tpu-v2-8}").spec.unfinished[0]


def test_null_variables_must_be_supplied():
    text = "run: x\nenvs: {BUCKET: , HF_TOKEN: }\nsecrets: {PIN: , WORD: open-sesame, 'secrets:KEPT': }"
    file = read(text)
    assert (set(file.spec.secrets), file.secrets) == (
        {"HF_TOKEN", "PIN", "WORD", "KEPT"},
        {"WORD": "open-sesame"},
    )
    assert "--var BUCKET=" in file.spec.unfinished[0]
    file = read(text, variables={"BUCKET": "b", "PIN": "1234"})
    assert (file.spec.env, file.spec.unfinished, file.secrets["PIN"]) == ({"BUCKET": "b"}, (), "1234")


def test_file_mounts_become_datasets_and_workspaces_that_must_be_made():
    file = read("""
        run: x
        envs: {SET: Moss_2}
        file_mounts:
          /data: s3://bucket/${SET}/
          /out: {name: results, mode: MOUNT}
          ~/cache: {source: gs://warm, mode: COPY}
          ~/.netrc: ~/.netrc
        volumes: {/scratch: fast}
    """)
    assert file.spec.to_data()["mounts"] == [
        {"dataset": "moss-2", "path": "/data"},
        {"workspace": "results", "path": "/out"},
        {"dataset": "warm", "path": "/mnt/skypilot/2-warm"},
        {"workspace": "fast", "path": "/scratch"},
    ]
    assert "ln -s /mnt/skypilot/2-warm ~/cache" in file.spec.bootstrap
    assert (len(file.warnings), file.spec.code) == (5, None)


def test_a_workdir_in_git_is_cloned_before_setup():
    spec = read("run: x\nsetup: make\nworkdir: {url: 'https://git.example.com/a;b', ref: v1}").spec
    assert spec.bootstrap.splitlines() == [
        "git clone --quiet -- 'https://git.example.com/a;b' . && git checkout --quiet v1 -- || exit",
        "make",
    ]


def test_what_is_not_honoured_is_named():
    file = read("""
        run: conda activate moss
        workdir: ../moss
        config: {docker: {run_options: -v}}
        resources: {infra: aws, disk_size: 512, image_id: ami-1, instance_type: p3.2xlarge, ports: 1-999}
    """)
    resources = {f"resources.{key}" for key in ("infra", "disk_size", "image_id", "instance_type", "ports")}
    assert warned(file) == {"run", "workdir", "config", *resources}


def test_one_task_of_a_pipeline_must_be_chosen():
    text = "name: both\n---\nname: train\nrun: a\n---\nname: score\nrun: b"
    assert "1: train; 2: score" in str(problems_of(read_job_file, text)[0])
    file = read(text, choice="score")
    assert (file.spec.command, warned(file)) == ("b", {"name"})


@pytest.mark.parametrize(
    ("text", "field"),
    [
        ("service: {replicas: 2}", "service"),
        ("pool: {workers: 2}", "pool"),
        ("resources: {accelerators: 'L4:many'}", "resources.accelerators"),
        ("resources: {memory: lots}", "resources.memory"),
        ("num_nodes: 0", "num_nodes"),
        pytest.param(f"file_mounts: { {f'~/{n}': 'a' for n in range(101)} }", "file_mounts", id="mounts"),
        pytest.param(f"resources: {{any_of: {[{'cpus': 1}] * 201}}}", "resources", id="alternatives"),
    ],
)
def test_what_is_no_batch_job_is_refused_by_its_key(text, field):
    assert [problem.field for problem in problems_of(read_job_file, f"run: x\n{text}")] == [field]


def test_a_placeholder_in_a_comment_does_not_hold_up_the_launch():
    script = "# sky launch --env MODEL=<model>\ngo  # or go <size>\necho ' # <left>' $# <count>\n"
    file = read(f"run: {json.dumps(script)}")
    assert [entry.split()[1] for entry in file.spec.unfinished] == ["<left>", "<count>"]
    assert file.spec.command == script


def test_a_workdir_under_home_is_not_said_to_be_relative():
    assert read("workdir: ~/moss\nrun: go").warnings == ()


def test_two_sources_that_end_alike_do_not_become_the_same_dataset():
    file = read("run: go\nfile_mounts: {/a: s3://wet/data, /b: s3://dry/data, /c: s3://wet/data/}")
    assert [mount.dataset for mount in file.spec.mounts] == ["data", "data-2", "data"]
