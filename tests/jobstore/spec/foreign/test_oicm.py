import pytest

from jobstore.spec import read_job_file
from jobstore.spec.foreign.reading import Supplied
from tests.jobstore.spec.examples import problems_of

SMALL = "resources: {cpu: 1}\n"


def read(text, **supplied):
    file = read_job_file(text, "config.yaml", Supplied(**supplied))
    assert file.format == "oicm"
    assert read_job_file(file.spec.to_yaml()).spec == file.spec
    return file


def warned(file):
    return {warning.split(": ")[1] for warning in file.warnings}


def test_a_pytorch_job_runs_through_torchrun_with_memory_in_gigabytes():
    file = read(
        """
        replicas: 2
        resources: {cpu: "5", memory: 12, gpu: {accelerator: H100, accelerator_count: 4}}
        dependencies: [einops==0.8.0]
        config_map: {EPOCHS: "5", RATE: 1e-3}
        secrets: {BUCKET: private-bucket}
        """,
        code={"main.py": "import os, torch.distributed as dist"},
    )
    assert (file.warnings, file.secrets) == ((), {"BUCKET": "private-bucket"})
    assert file.spec.to_data() == {
        "environment": "pytorch",
        "pip": ["einops==0.8.0"],
        "command": "torchrun main.py",
        "framework": "pytorch",
        "nodes": 2,
        "resources": {"gpus": 4, "gpu_type": "H100", "cpus": 5, "memory": "12G"},
        "env": {"EPOCHS": "5", "RATE": "1e-3"},
        "secrets": ["BUCKET"],
        "platform": "oicm",
    }


@pytest.mark.parametrize(
    ("script", "framework", "pip"),
    [
        ("import json", "none", ()),
        ('"""\nimport torch\n"""\n# import ray\nprint("import keras")\nimport torchlight', "none", ()),
        ("def f():\r\n    from torch import nn", "pytorch", ()),
        ("\ufefffrom transformers import Trainer", "pytorch", ()),
        ("import transformers; import tensorflow as tf", "tensorflow", ("tensorflow",)),
        ("import torch\nfrom ray.train import Checkpoint", "ray", ("ray[train]",)),
    ],
)
def test_the_scripts_imports_tell_the_framework(script, framework, pip):
    several, one = (read(f"{SMALL}replicas: {count}", code={"main.py": script}) for count in (2, 1))
    assert (several.spec.framework, several.spec.pip, several.warnings) == (framework, pip, ())
    assert one.spec.framework == ("pytorch" if framework == "pytorch" else "none")
    assert one.spec.command == ("torchrun main.py" if framework == "pytorch" else "python main.py")


def test_the_folders_one_script_is_the_entry_point_whatever_its_name():
    assert read(SMALL, code={"my model.py": "import torch"}).spec.command == "torchrun 'my model.py'"


def test_several_replicas_without_their_script_are_told_how_to_choose():
    assert read(SMALL).warnings == ()
    file = read(f"{SMALL}replicas: 2")
    assert (file.spec.command, warned(file)) == ("python main.py", {"replicas"})
    chosen = read(f"{SMALL}replicas: 2", command="torchrun main.py")
    assert (chosen.spec.framework, chosen.warnings) == ("pytorch", ())


def test_rays_runtime_environment_is_read_from_its_string():
    file = read("""
        replicas: 2
        runtimeEnvYAML: |
          pip: {packages: [ray==2.9.0, pandas], pip_check: false}
          env_vars: {DEPTH: 3}
          conda: base
        env: {UNSET: , SEA: north}
    """)
    assert (file.spec.framework, file.spec.pip) == ("ray", ("ray==2.9.0", "pandas"))
    assert file.spec.env == {"DEPTH": "3", "SEA": "north"}
    assert warned(file) == {"runtimeEnvYAML.pip.pip_check", "runtimeEnvYAML.conda", "env.UNSET"}
    [problem] = problems_of(read_job_file, "replicas: 1\nruntimeEnvYAML: 'pip: [a'")
    assert (problem.field, problem.line) == ("runtimeEnvYAML", 2)


def test_packages_with_pips_options_are_installed_by_the_bootstrap():
    spec = read(f"{SMALL}dependencies: [numpy >= 2, torch==2.6.0 --index-url https://w.example.com]").spec
    assert spec.pip == ()
    assert (
        spec.bootstrap == "python -m pip install 'numpy >= 2' torch==2.6.0 --index-url https://w.example.com"
    )


def test_what_is_not_honoured_is_named_and_a_password_is_not_shown():
    file = read(
        """
        replicas: 4
        min_available: 2
        resources: {storage: 50, gpu: {accelerator: <accelerator type>, accelerator_count: 1}}
        image: {registry: r.example.com, name: a/b, tag: 1.10, username: me, password: open-sesame}
        shared_volume: {size: 10}
        """,
        code={"main.py": ""},
    )
    assert (file.spec.image, file.spec.mounts[0].path) == ("r.example.com/a/b:1.10", "/home")
    assert warned(file) == {
        *("min_available", "resources.storage", "resources.gpu.accelerator"),
        *("image.username", "image.password", "shared_volume"),
    }
    assert len(file.spec.unfinished) == 1
    assert "open-sesame" not in f"{file.spec.to_yaml()}{file.warnings}"
