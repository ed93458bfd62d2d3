import os
import subprocess
from pathlib import Path

import pytest

from runs import platforms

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


def bcprun(*arguments, index=0):
    env = {"PATH": os.environ["PATH"], "NGC_ARRAY_SIZE": "2", "NGC_ARRAY_INDEX": str(index)}
    command = ["bash", Path(platforms.__file__).with_name("bcprun.sh"), *arguments]
    ran = subprocess.run(command, env=env, capture_output=True, text=True, timeout=60)
    return ran.returncode, sorted((ran.stdout + ran.stderr).splitlines())


@pytest.mark.parametrize(
    ("arguments", "result"),
    [
        (["--npernode=2", "-c", "echo $LOCAL_RANK $RANK $WORLD_SIZE"], (0, ["0 2 4", "1 3 4"])),
        (["--nnodes", "1", "-c", "echo only on the first"], (0, [])),
        (["-e", "TO=/usr", "-w", "$TO", "-no_redirect", "-c", "pwd >&2"], (0, ["/usr"])),
        (["-p", "2", "-c", "((LOCAL_RANK)) && sleep 0.1 && exit 7; sleep 600"], (7, [])),
        (["-a", "-p", "2", "-c", "((LOCAL_RANK)) && exit 7; sleep 0.1; echo lived"], (7, ["lived"])),
        (["-n", "3", "-c", "true"], (2, ["bcprun: --nnodes must be from 1 to 2."])),
    ],
)
def test_bcprun_starts_its_replicas_share_and_stops_at_the_first_failure(arguments, result):
    assert bcprun(*arguments, index=1) == result
