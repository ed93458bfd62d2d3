import json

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
