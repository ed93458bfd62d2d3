import json

import pytest

COMMAND = """\
echo $RANK $INDEX $WORLD_SIZE $GPU_NUM $GPU_NUM_PER_NODE ${NODE_LIST#$MASTER_ADDR}
cat "$RUNYARD_PARAMS_FILE"; echo
echo kept > $TM_OUTPUT_DATA_DIR/note
"""


def test_a_task_gets_its_variables_and_its_tuning_parameters(server):
    task = {
        "Name": "稻田",
        "TrainingMode": "DDP",
        "ImageInfo": {"ImageUrl": "lab/rice:1"},
        "ResourceConfigInfos": [{"Role": "WORKER", "InstanceNum": 1}],
        "StartCmdInfo": {"StartCmd": COMMAND},
        "TuningParameters": '{"Epoch": "3", "Rate": 0.5}',
    }
    run = server.post("/runs", job_file=json.dumps(task), settings={"environment": "python"})["id"]
    server.wait(run, "succeeded")
    assert server.log(run) == ["0 0 1 0 0 :0", task["TuningParameters"]]
    assert [path.endswith("data/note") for path in server.outputs(run)] == [True]


@pytest.mark.slow
def test_a_horovod_task_runs_on_its_first_replica_and_reaches_each_listed_host(server):
    on_each = "cd $RUNYARD_OUTPUT_DIR/data && echo $INDEX of $WORLD_SIZE"
    command = "for host in ${NODE_IP_SLOT_LIST//,/ }; do ssh ${host%:*} " + f"'{on_each}'; done"
    task = {
        "Name": "rice",
        "TrainingMode": "HOROVOD",
        "ImageInfo": {"ImageUrl": "lab/rice:1"},
        "ResourceConfigInfos": [{"Role": "WORKER", "InstanceNum": 2}],
        "StartCmdInfo": {"StartCmd": command},
    }
    run = server.post("/runs", job_file=json.dumps(task), settings={"environment": "python"})["id"]
    server.wait(run, "succeeded")
    assert [line for line in server.log(run) if " of " in line] == ["[worker-0] 0 of 2", "[worker-0] 1 of 2"]
