import pytest
import yaml

from jobstore.spec import read_job_file
from tests.jobstore.spec.examples import problems_of


def read(text):
    file = read_job_file(text)
    assert file.format == "fedml"
    assert read_job_file(file.spec.to_yaml()).spec == file.spec
    return file


def warned(file):
    return {warning.split(": ")[1] for warning in file.warnings}


def test_an_ordinary_job_converts_without_a_warning():
    file = read("""
        job_name: otters
        workspace: ./src
        bootstrap: make
        job: python train.py
        job_subtype: generate_training
        framework_type: pytorch
        computing: {minimum_num_gpus: "1", resource_type: TESLA_T4, maximum_cost_per_hour: $1.75}
        data_args: {dataset_name: otters}
    """)
    assert file.warnings == ()
    assert file.spec.to_data() == {
        "name": "otters",
        "code": "./src",
        "environment": "pytorch",
        "bootstrap": "make",
        "command": "python train.py",
        "resources": {"gpus": 1, "gpu_type": "TESLA_T4"},
        "max_price_per_hour": "1.75",
        "platform": "fedml",
        "fedml_config": "data_args:\n  dataset_name: otters\n",
    }


@pytest.mark.parametrize(("asked", "nodes", "each"), [(0, 1, 0), (8, 1, 8), (12, 2, 6), (17, 3, 6)])
def test_the_gpus_of_the_whole_job_are_split_evenly_over_the_fewest_nodes(asked, nodes, each):
    file = read(f"job: x\ncomputing: {{minimum_num_gpus: {asked}, maximum_cost_per_hour: $0}}")
    assert (file.spec.nodes, file.spec.resources.gpus, file.spec.max_price_per_hour) == (nodes, each, None)
    assert warned(file) == ({"computing.minimum_num_gpus"} if nodes > 1 else set())


def test_the_basis_of_the_price_cap_is_told_where_it_matters():
    file = read("job: x\ncomputing: {minimum_num_gpus: 4, maximum_cost_per_hour: $10}")
    assert file.spec.max_price_per_hour == "10"
    assert "whole job" in file.warnings[0]


def test_what_is_not_honoured_is_named():
    file = read("""
        job: {run_on_posix: sh a, run_on_windows: a.bat}
        server_job: sh b
        job_subtype: smart_phone
        fedml_env: {project_name: p}
        image_pull_policy: Never
        serving_args: {model_name: m}
        bootstrapp: make
        computing: {device_type: CPU, minimum_num_gpus: 2, allow_cross_cloud_resources: true, disk: 5}
    """)
    assert (file.spec.command, file.spec.resources.gpus, file.spec.code) == ("sh a", 0, None)
    assert warned(file) == {
        *("job.run_on_windows", "server_job", "job_subtype", "fedml_env.project_name", "image_pull_policy"),
        *("serving_args", "bootstrapp", "computing.minimum_num_gpus", "computing.disk"),
        "computing.allow_cross_cloud_resources",
    }


def test_a_federated_job_has_a_server_without_gpus():
    file = read("job: client\nserver_job: hub\njob_type: federate\ncomputing: {minimum_num_gpus: 1}")
    roles = {name: (role.command, role.resources.gpus) for name, role in file.spec.resolved_roles().items()}
    assert roles == {"worker": ("client", 1), "server": ("hub", 0)}


@pytest.mark.parametrize(
    ("text", "field"),
    [
        ("job: x\njob_type: deploy", "job_type"),
        ("job: x\njob_type: train\ntask_type: serve", "task_type"),
        ("workspace: .\nentry_point: main.py", "entry_point"),
        ("job: x\ninference_image_name: a/b", "inference_image_name"),
        ("job: x\ncomputing: {maximum_cost_per_hour: cheap}", "computing.maximum_cost_per_hour"),
        ("job: x\ncomputing: {minimum_num_gpus: -1}", "computing.minimum_num_gpus"),
    ],
)
def test_what_is_no_training_job_is_refused_by_its_key(text, field):
    assert [problem.field for problem in problems_of(read_job_file, text)] == [field]


def test_a_job_stored_on_fedml_converts_but_lacks_its_command():
    file = read("job_args: {job_id: 7, config_id: 8}")
    assert warned(file) == {"job_args", "command"}
    assert file.spec.unfinished


def test_expert_mode_and_a_bootstrap_script_replace_the_shell_texts():
    file = read("""
        job: unused
        environment_args: {bootstrap: config/get ready.sh}
        expert_mode:
          executable_interpreter: python
          executable_file_folder: app
          executable_file: entry.py
          executable_conf_option: --cf
          executable_conf_file_folder: app/config
          executable_conf_file: fedml_config.yaml
          executable_args: --rank 1
          bootstrap: unused
          data_location: ~/data
    """)
    assert file.spec.command == "python entry.py --cf config/fedml_config.yaml --rank 1"
    assert (file.spec.code, file.spec.bootstrap) == ("app", "bash 'config/get ready.sh'")
    assert warned(file) == {"job", "expert_mode.bootstrap", "expert_mode.data_location"}


def test_credentials_leave_the_spec_and_the_warnings():
    file = read("""
        job: x
        run_api_key: 4f9d2c7e11
        docker: {image: lab/otter:1, registry: "https://r.example.com/", username: u, password: pa$$w0rd-1}
        tracking_args: {wandb_key: 0123456789, pad_token: "[PAD]"}
    """)
    assert file.secrets == {
        "FEDML_RUN_API_KEY": "4f9d2c7e11",
        "FEDML_DOCKER_PASSWORD": "pa$$w0rd-1",
        "FEDML_ENV_TRACKING_ARGS_WANDB_KEY": "0123456789",
    }
    assert file.spec.image == "r.example.com/lab/otter:1"
    assert yaml.safe_load(file.spec.fedml_config)["tracking_args"]["pad_token"] == "[PAD]"
    assert not [value for value in file.secrets.values() if value in f"{file.spec.to_yaml()}{file.warnings}"]
