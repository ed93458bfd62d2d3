import yaml

from jobstore.spec import read_job_file
from runs.frameworks.gang import Gang, Member
from runs.frameworks.scene import Scene
from runs.platforms import setup_for

JOB = """\
workspace: .
bootstrap: |
  false
  echo prepared
job: |
  echo "$FEDML_CLIENT_RANK $FEDML_NUM_NODES $FEDML_NODE_0_ADDR $FEDML_USING_MLOPS $FEDML_CURRENT_RUN_ID"
  echo '$FEDML_ENV_KNOBS_RATE ${FEDML_ENV_KNOBS_RATE_DECAY} $FEDML_ENV_KNOBS_FAST $FEDML_ENV_KNOBS_OLD'
  printenv FEDML_ENV_KNOBS_LAYERS FEDML_ENV_KEPT_DEPTH
  grep -q "$FEDML_ENV_KNOBS_API_KEY" config/fedml_config.yaml
  grep -v api_key config/fedml_config.yaml > "$RUNYARD_OUTPUT_DIR/config.yaml"
  (exit 3)
  echo not reached
knobs: {rate: 1e-5, rate_decay: 1.0e-5, fast: on, layers: [1, no], api_key: 5b1e0c9a77d2}
"""
OWN_CONFIG = "knobs: {old: 1}\r\nkept: {depth: 0755}\r\n"


def test_a_job_runs_with_fedmls_variables_and_configuration_and_stops_at_a_failure(server):
    files = server.upload({"config/fedml_config.yaml": OWN_CONFIG})
    run = server.wait(server.post("/runs", job_file=JOB, files=files)["id"], "failed")
    assert server.log(run["id"]) == [
        "prepared",
        f"1 1 localhost true {run['number']}",
        "1e-5 1e-05 True $FEDML_ENV_KNOBS_OLD",
        "[1, False]",
        "493",
    ]
    [config] = server.outputs(run["id"]).values()
    assert yaml.safe_load(config) == {
        "knobs": {"rate": "1e-5", "rate_decay": 1e-5, "fast": True, "layers": [1, False]},
        "kept": {"depth": 493},
    }


def setup_of(text, roles=("worker",), rank=0, code=None):
    spec = read_job_file(text).spec
    gang = Gang(tuple(Member(role, f"10.0.0.{index}", 0) for index, role in enumerate(roles)), rank, 4000)
    return setup_for(Scene(spec, "id", 1, roles[rank], spec.command, gang, (code or {}).get))


def test_the_server_has_rank_0_and_clients_count_from_1():
    text, roles = "job: a\nserver_job: b\njob_type: federate", ("server", "worker", "worker")
    assert [setup_of(text, roles, rank).env["FEDML_CLIENT_RANK"] for rank in range(3)] == ["0", "1", "2"]


def test_the_codes_configuration_can_name_the_bootstrap():
    code = {"config/fedml_config.yaml": "environment_args: {bootstrap: config/b.sh}", "config/b.sh": "true"}
    assert setup_of("job: a", code=code).bootstrap == "bash config/b.sh"


def test_a_configuration_that_only_pyyaml_reads_still_gets_the_overlay():
    setup = setup_of("job: a\nb: {c: 2}", code={"config/fedml_config.yaml": "a: !!float 1\nb: {d: 1}"})
    assert yaml.safe_load(setup.files["config/fedml_config.yaml"]) == {"a": 1.0, "b": {"c": 2}}
    assert "variables are missing" in setup.command
