from jobstore.spec import read_job_file
from runs.frameworks.gang import Gang, Member
from runs.frameworks.scene import Scene
from runs.platforms import setup_for

TASK = """\
workdir: .
envs: {KIND: moss}
file_mounts:
  ~/notes/my list.txt: ./lists/$KIND.txt
setup: |
  echo "export FROM_SETUP=$SKYPILOT_SETUP_NODE_RANK" >> ~/.bashrc
run: |
  echo $SKYPILOT_NODE_RANK $SKYPILOT_NUM_NODES $SKYPILOT_NUM_GPUS_PER_NODE $SKYPILOT_NODE_IPS $FROM_SETUP
  echo $SKYPILOT_TASK_ID ${PWD#$HOME/}
  cat ~/sky_workdir/lists/moss.txt ~/notes/*
"""


def test_a_task_runs_in_sky_workdir_with_skypilots_variables(server):
    run = server.post("/runs", job_file=TASK, files=server.upload({"lists/moss.txt": "peat\n"}))["id"]
    server.wait(run, "succeeded")
    assert server.log(run) == ["0 1 0 127.0.0.1 0", f"sky-{run} sky_workdir", "peat", "peat"]


def test_addresses_come_one_a_line_with_the_head_first():
    gang = Gang((Member("worker", "10.0.0.1", 4), Member("worker", "10.0.0.2", 4)), 1, 4000)
    env = setup_for(Scene(read_job_file("run: x").spec, "id", 1, "worker", "x", gang, {}.get)).env
    assert env["SKYPILOT_NODE_IPS"] == env["SKY_NODE_IPS"] == "10.0.0.1\n10.0.0.2"
    assert (env["SKYPILOT_NODE_RANK"], env["SKYPILOT_NUM_GPUS_PER_NODE"]) == ("1", "4")
