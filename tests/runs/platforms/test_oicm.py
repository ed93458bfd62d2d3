import pytest

from jobstore.spec import read_job_file
from runs.frameworks.gang import Gang, Member
from runs.frameworks.scene import Scene
from runs.platforms import setup_for

CONFIG = """\
replicas: 1
resources: {cpu: 0.1, memory: 0.1}
config_map: {EPOCHS: "5"}
secrets: {OICM_TEST_WORD: open-sesame}
"""
MAIN = """\
import json, os
print(*(os.environ[name] for name in ("RANK", "LOCAL_RANK", "NODE_RANK", "WORLD_SIZE", "EPOCHS")))
print(json.loads(os.environ["TF_CONFIG"])["task"], os.environ["OICM_TEST_WORD"][::-1])
"""


@pytest.mark.slow
def test_a_script_without_a_framework_runs_with_oicms_variables(server):
    files = server.upload({"main.py": MAIN, "requirements.txt": "# nothing yet\n"})
    run = server.post("/runs", job_file=CONFIG, filename="config.yaml", files=files)["id"]
    server.wait(run, "succeeded")
    assert server.log(run) == ["0 0 0 1 5", "{'type': 'worker', 'index': 0} emases-nepo"]


def test_requirements_are_installed_before_the_script():
    spec, gang = read_job_file(CONFIG).spec, Gang((Member("worker", "127.0.0.1", 0),), 0, 4000)
    setup = setup_for(Scene(spec, "id", 1, "worker", spec.command, gang, {"requirements.txt": "einops"}.get))
    assert setup.bootstrap.strip() == "python -m pip install -r requirements.txt || exit"
