"""pytorch_logs holds what PyTorch 2.13 printed on gloo. GPU errors are quoted, as they cannot be had here."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from django.db import connection

from compute.backends.base import Mishap, Observation
from runs.diagnosis.rules import RULES, SILENT, UNKNOWN
from runs.lifecycle.reconciler import reconcile_run
from runs.logs.chunks import Block
from runs.logs.store import append_lines
from runs.models import LogChunk, Replica, Run, Tracking
from runs.models.logs import LogState
from tests.runs.lifecycle.conftest import backend, finish

__all__ = ["backend", "finish"]
HERE = Path(__file__).parent
CAUGHT = "import traceback\ntry: import apex\nexcept ImportError: traceback.print_exc()\n"


def recorded(name):
    return (HERE / "pytorch_logs" / f"{name}.txt").read_text().splitlines()


def traceback(*last, prefix=""):
    lines = [
        "Traceback (most recent call last):",
        '  File "train.py", line 3, in <module>',
        "    go()",
        *last,
    ]
    return [prefix + line for line in lines]


def torchrun_after(lines, code=1):
    log = recorded("file")
    summary = log[next(index for index, line in enumerate(log) if "closing signal" in line) :]
    return [*lines, *(line.replace("exitcode: 1", f"exitcode: {code}") for line in summary)]


def printed_by(code, *, shell='exec "$@"'):
    command = ["bash", "-c", shell, "bash", sys.executable, "-ISuc", code]
    ended = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, cwd=HERE)
    return ended.stdout.splitlines(), ended.returncode if ended.returncode > 0 else 128 - ended.returncode


PEER_LOST = [line for line in recorded("file") if line.startswith("[rank0]")]
WATCHDOG = (
    "[Rank 1] Watchdog caught collective operation timeout: WorkNCCL(SeqNum=7, OpType=ALLREDUCE, NumelIn=1, "
    "NumelOut=1, Timeout(ms)=600000) ran for 600017 milliseconds before timing out."
)
NCCL_TIMEOUT = [
    f"[rank1]:[E1003 18:37:01.833 ProcessGroupNCCL.cpp:607] {WATCHDOG}",
    "[rank1]:[E1003 18:37:01.834 ProcessGroupNCCL.cpp:627] [Rank 1] To avoid data inconsistency, we are "
    "taking the entire process down.",
    "terminate called after throwing an instance of 'c10::DistBackendError'",
    f"  what():  Process group watchdog thread terminated with exception: {WATCHDOG}",
    "Exception raised from checkTimeout at ProcessGroupNCCL.cpp:609 (most recent call first):",
    "frame #0: c10::Error::Error(c10::SourceLocation, std::string) + 0x96 (0x7fbeb989ef86 in libc10.so)",
    "",
    "Fatal Python error: Aborted",
    "Thread 0x00007f1c (most recent call first):",
    '  File "train.py", line 3 in <module>',
    "Extension modules: torch._C (total: 1)",
]
OOM = "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB. GPU 0 has a total capacity of"


@pytest.fixture
def diagnosis_of(api, viewer):
    client = api(viewer)
    return lambda run: client.get(f"/api/v1/runs/{run.pk}").json()["failure"]["diagnosis"]


@pytest.fixture
def failed(admitted_run, report, backend, finish):
    """A run whose replicas print their lines and exit with their codes, in that order."""

    def run_with(*endings, time=1000):
        run = admitted_run(nodes=len(endings))
        reconcile_run(run.pk)
        for rank, (lines, code) in enumerate(endings):
            report(run, rank, lines=lines)
            if isinstance(code, Observation):
                backend.seen[f"worker-{rank}"] = code
            else:
                finish(run, code, rank, time + rank)
        reconcile_run(run.pk)
        return run

    return run_with


def cause_and_line(diagnosis):
    return diagnosis["cause"], "".join(line["text"] for line in diagnosis["lines"] if line["is_cause"])


@pytest.mark.parametrize(
    ("code", "shell", "cause", "words"),
    [
        ("import einops", 'exec "$@"', "missing_module", "No module named 'einops'"),
        ("open('data.csv')", '"$@" || { echo "Training failed"; exit 2; }', "missing_file", "'data.csv'"),
        ("", "$1 trian.py", "missing_file", "can't open file"),
        ("", "torchrnu train.py", "missing_command", "torchrnu"),
        ("open('/dev/full', 'wb', 0).write(b'x')", 'exec "$@"', "disk_full", "[Errno 28]"),
        ("bytearray(2**31)", 'ulimit -v 500000; "$@"', "host_memory", "MemoryError"),
        (CAUGHT + "import os; os.kill(os.getpid(), 9)", 'exec "$@"', "killed", ""),
        ("import ctypes; ctypes.string_at(0)", 'ulimit -c 0; "$@"', "native_crash", ""),
        ("try: open('x')\nexcept OSError as e: raise KeyError from e", 'exec "$@"', "missing_file", "'x'"),
        # What the job got over is not to blame.
        (CAUGHT + "raise ValueError('bad shape')", 'exec "$@"', "unknown", "bad shape"),
        (CAUGHT + "print('step 1'); raise SystemExit(1)", 'exec "$@"', "unknown", ""),
        (CAUGHT + "raise SystemExit('The loss diverged')", 'exec "$@"', "unknown", ""),
        ("try: import apex\nexcept ImportError: 1 / 0", 'exec "$@"', "unknown", "ZeroDivisionError"),
        ("", "echo 'WARNING: CUDA out of memory'; exit 1", "unknown", ""),
        ("", "echo 'CUDA out of memory, retrying'; exit 1", "unknown", ""),
        ("class A:\n def __del__(_, o=open): o('x')\na = A(); 1 / 0", 'exec "$@"', "unknown", "ZeroDivision"),
    ],
)
def test_real_failures(failed, diagnosis_of, code, shell, cause, words):
    found, line = cause_and_line(diagnosis_of(failed(printed_by(code, shell=shell))))
    assert found == cause
    assert words in line if words else line == ""


LOGS = {
    "a worker's traceback, not torchrun's or a peer's": (recorded("file"), "missing_file", "data/train.csv"),
    "a killed worker": (recorded("kill"), "killed", "exitcode: -9"),
    "a tensor in main memory": (recorded("mem"), "host_memory", "DefaultCPUAllocator"),
    "torch.save on a full disk": (recorded("disk"), "disk_full", "unexpected pos"),
    "a gloo timeout": (recorded("timeout"), "collective_timeout", "Timed out waiting"),
    "a data loader": (recorded("shm"), "shared_memory", "No space left"),
    "an NCCL timeout": (torchrun_after(NCCL_TIMEOUT, -6), "collective_timeout", "Watchdog caught"),
    "a timeout behind an error": (
        torchrun_after([*traceback(OOM, prefix="[rank0]: "), "step 7", *NCCL_TIMEOUT]),
        "gpu_memory",
        OOM,
    ),
    "an unknown error after a peer's complaint": (
        torchrun_after([*traceback(OOM), *PEER_LOST, *traceback("KeyError: 'x'", prefix="[rank1]: ")]),
        "unknown",
        "KeyError",
    ),
    "an earlier round of torchrun": (
        torchrun_after([*torchrun_after(traceback(OOM, prefix="[rank0]: ")), "step 1"]),
        "unknown",
        "",
    ),
    "a traceback that only the summary holds": (
        [*torchrun_after([])[:-2], "  traceback : Traceback (most recent call last):", f"  {OOM}", "=" * 60],
        "gpu_memory",
        OOM,
    ),
    "what a job prints as it goes down": (
        [*traceback(OOM), "Epoch 1:   3%|▎  | 3/100 [00:01<00:40]", "wandb: Run summary:", "wandb: loss 0.3"],
        "gpu_memory",
        OOM,
    ),
    "ROCm's memory": (traceback(OOM.replace("CUDA", "HIP")), "gpu_memory", "HIP"),
    "TensorFlow's memory": (
        traceback(
            "tensorflow.python.framework.errors_impl.ResourceExhaustedError: Graph execution error:",
            "Detected at node dense/MatMul defined at (most recent call last):",
            '  File "train.py", line 3, in <module>',
            "OOM when allocating tensor with shape[32,1024] and type float on "
            "/job:localhost/replica:0/task:0/device:GPU:0 by allocator GPU_0_bfc",
            "\t [[{{node dense/MatMul}}]]",
            "Hint: If you want to see a list of allocated tensors when OOM happens, add",
            " [Op:__inference_train_function_1]",
        ),
        "gpu_memory",
        "GPU_0_bfc",
    ),
    "NCCL's shared memory": (
        traceback(
            "torch.distributed.DistBackendError: NCCL error in: NCCLUtils.cpp:94",
            "ncclSystemError: System call (e.g. socket, malloc) or external library call failed",
            "Last error:",
            "Error while creating shared memory segment /dev/shm/nccl-cjY8K5 (size 10617216), "
            "error: No space left on device (28)",
        ),
        "shared_memory",
        "nccl-cjY8K5",
    ),
    "ECC": (
        traceback(
            "torch.AcceleratorError: CUDA error: uncorrectable ECC error encountered",
            "CUDA kernel errors might be asynchronously reported at some other API call, so the stacktrace",
            "For debugging consider passing CUDA_LAUNCH_BLOCKING=1",
            "Compile with `TORCH_USE_CUDA_DSA` to enable device-side assertions.",
        ),
        "gpu_hardware",
        "ECC",
    ),
    "ROCm's hardware": (["HW Exception by GPU node-2 (Agent handle: 0x5) reason :ECC"], "gpu_hardware", "HW"),
}


@pytest.mark.parametrize(("lines", "cause", "words"), LOGS.values(), ids=LOGS)
def test_frameworks_logs(failed, diagnosis_of, lines, cause, words):
    found, line = cause_and_line(diagnosis_of(failed((lines, 1))))
    assert found == cause
    assert words in line if words else line == ""


def test_an_error_long_before_the_end_was_survived(failed, diagnosis_of):
    assert diagnosis_of(failed((traceback(OOM), 1), time=3_600_000))["cause"] == "unknown"


def test_a_replica_that_only_lost_its_peer_is_not_blamed(failed, diagnosis_of, browser_of, viewer):
    run = failed((PEER_LOST, 1), (PEER_LOST, 1), (traceback(OOM), 1))
    diagnosis = diagnosis_of(run)
    assert (diagnosis["cause"], diagnosis["replica"]) == ("gpu_memory", "worker-2")
    assert diagnosis["note"].startswith("worker-0 was the first to exit")
    page = browser_of(viewer).get(run.get_absolute_url()).text
    assert diagnosis["title"] in page and diagnosis["cure"] in page
    assert f"/runs/{run.pk}/logs?replica=worker-2&amp;line={2 * len(PEER_LOST) + 4}" in page

    diagnosis = diagnosis_of(failed((PEER_LOST, 1), (PEER_LOST, 1)))
    assert (diagnosis["cause"], diagnosis["replica"], diagnosis["note"]) == ("peer_lost", "worker-0", None)


@pytest.mark.parametrize(
    ("mishap", "message", "cause"),
    [
        (Mishap.OUT_OF_MEMORY, "its node ran out of memory", "host_memory"),
        (
            Mishap.EVICTED,
            "its node evicted it (The node was low on resource: ephemeral-storage)",
            "disk_full",
        ),
        (Mishap.LOST, "it is no longer there", "disrupted"),
    ],
)
def test_what_befell_a_replica_counts_for_more_than_its_log(failed, diagnosis_of, mishap, message, cause):
    run = failed((traceback(OOM), Observation(True, 137, mishap, message)))
    assert cause_and_line(diagnosis_of(run)) == (cause, "")


def test_a_stall_shows_the_odd_stack_first_and_no_crash(failed, diagnosis_of):
    def dump(function):
        return [
            "Python stack of process 7 (python train.py):",
            "Fatal Python error: Aborted",
            "Thread 0x00007f1c (most recent call first):",
            '  File "threading.py", line 1 in wait',
            "Current thread 0x00007f1d (most recent call first):",
            f'  File "train.py", line 3 in {function}',
        ]

    run = failed((dump("_worker_loop") + dump("reduce"), 134), (dump("reduce"), 134), (dump("load"), 134))
    Run.objects.update(failure_cause="stalled", failure_message="It stalled.")
    diagnosis = diagnosis_of(run)
    assert (diagnosis["cause"], diagnosis["replica"]) == ("stalled", None)
    frames = [(line["replica"], line["text"].split()[-1]) for line in diagnosis["lines"][1::2]]
    assert frames == [("worker-2", "load"), ("worker-0", "reduce")]


def test_a_run_that_never_started(admitted_run, api, member, diagnosis_of, browser_of):
    earlier = api(member).post("/api/v1/external-runs", {"name": "laptop"}).json()["id"]
    run = admitted_run(after=[earlier])
    api(member).post(f"/api/v1/runs/{earlier}/stop")
    reconcile_run(run.pk)
    diagnosis = diagnosis_of(run)
    assert (diagnosis["cause"], diagnosis["replica"], diagnosis["lines"]) == ("prerequisite", None, [])
    assert diagnosis["title"] in browser_of(member).get(run.get_absolute_url()).text


def test_external_runs(api, member, report, diagnosis_of):
    run = Run.objects.get(pk=api(member).post("/api/v1/external-runs", {"name": "laptop"}).json()["id"])
    report(
        run, events=[{"kind": "exited", "phase": "command", "exit_code": 1, "message": f"It raised {OOM}"}]
    )
    reconcile_run(run.pk)
    assert [diagnosis_of(run)[key] for key in ("cause", "replica", "node")] == ["gpu_memory", None, None]
    Run.objects.update(failure_cause=Mishap.LOST)
    assert diagnosis_of(run)["cause"] == "silent"


def test_an_expired_log_is_told_from_an_empty_one(failed, diagnosis_of):
    assert diagnosis_of(failed(([], 1)))["log_expired"] is False
    run = failed((traceback(OOM), 1))
    LogChunk.objects.all().delete()
    LogState.objects.update_or_create(run=run, defaults={"expired_lines": 4})
    diagnosis = diagnosis_of(run)
    assert (diagnosis["cause"], diagnosis["log_expired"]) == ("unknown", True)
    assert "expired" in diagnosis["note"]


def test_only_the_end_of_a_long_log_is_read_and_lists_read_none(
    failed, diagnosis_of, api, viewer, monkeypatch
):
    run = failed(([], 1))
    tracking, replica = Tracking.objects.get(), Replica.objects.get()
    for lines in (*[["step 1"] * 2000] * 10, traceback(OOM + "x" * 16_000)):
        append_lines(tracking, replica, [(1000, line) for line in lines]).save()
    tracking.save()
    opened, construct = [], Block.__init__
    monkeypatch.setattr(
        Block, "__init__", lambda block, *row: opened.append(row[0]) or construct(block, *row)
    )
    diagnosis = diagnosis_of(run)
    assert (diagnosis["cause"], opened) == ("gpu_memory", [18_001, 20_001])
    assert len(diagnosis["lines"][-1]["text"]) == 1001
    queries = []  # Django's own record lacks the text of PostgreSQL's prepared ones
    with connection.execute_wrapper(lambda run, sql, *rest: queries.append(sql) or run(sql, *rest)):
        (row,) = api(viewer).get("/api/v1/runs").json()["results"]
    assert row["failure"].keys() == {"cause", "message"}
    assert queries and not any("logchunk" in sql for sql in queries)


def test_the_manual_lists_every_cause():
    manual = (HERE.parents[2] / "docs" / "diagnosis.md").read_text()
    table = manual.partition("## Causes")[2].partition("\n## ")[0]
    assert set(re.findall(r"^\| `(\w+)`", table, re.M)) == {rule.cause for rule in (*RULES, SILENT, UNKNOWN)}
