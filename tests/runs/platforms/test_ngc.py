import pytest

from tests.support.data import upload_dataset
from tests.support.mpi import TRAIN, assert_trained, with_mpi, workspace  # noqa: F401

SCRIPT = """\
ngc batch run -n owls -i lab/owl:1 -in cpu.x86.tiny --result /results -c '
echo $NGC_ARRAY_INDEX of $NGC_ARRAY_SIZE with $NGC_GPUS_PER_NODE
echo $NGC_JOB_ID > $NGC_RESULT_DIR/id
bcprun -p 2 --cmd "echo rank \\$RANK of \\$WORLD_SIZE"'
"""


@pytest.mark.slow
def test_a_job_gets_its_variables_its_result_folder_and_bcprun(server):
    run = server.post("/runs", job_file=SCRIPT, settings={"environment": "python"})
    server.wait(run["id"], "succeeded")
    assert sorted(server.log(run["id"])) == ["0 of 1 with 0", "rank 0 of 2", "rank 1 of 2"]
    assert list(server.outputs(run["id"]).values()) == [f"{run['number']}\n".encode()]


MULTI_NODE = """\
ngc batch run -n owls -i lab/owl:1 -in cpu.x86.tiny --result /results --replicas 2 --array-type PYTORCH \\
  --total-runtime 1h --datasetid 4711:/data --workspace owl-nest:/nest:RW -c '{prelude}
echo command on $NGC_ARRAY_INDEX
bcprun -p 2 -c "echo \\$RANK of \\$WORLD_SIZE on \\$NGC_ARRAY_INDEX sees \\$(cat /data/slope)"
bcprun -l mpirun -e SLOPE_FILE=/data/slope -e SHARED_FOLDER=/nest -w /nest -c "python train.py"'
"""


@pytest.mark.stack
@pytest.mark.timeout(900)
def test_a_job_of_two_replicas_fans_out_from_the_first_with_its_mounts(cluster_server, workspace):  # noqa: F811
    server, read = cluster_server, workspace("owl-nest", TRAIN)
    upload_dataset(server, "4711", {"slope": "3"})
    job_file = MULTI_NODE.format(prelude=with_mpi())
    run = server.post("/runs", job_file=job_file, settings={"environment": "python"}, group=server.group)[
        "id"
    ]
    assert_trained(server, run)
    said = sorted(line.removeprefix("[worker-0] ") for line in server.log(run) if " on " in line)
    assert said == [*(f"{rank} of 4 on {rank // 2} sees 3" for rank in range(4)), "command on 0"]
    assert [read(f"rank-{rank}") for rank in (0, 1)] == ["3.0", "3.0"]
