import pytest

from runs.logs.chunks import joined, uncoloured
from runs.logs.errors import first_error
from runs.logs.search import error_numbers

ERRORS = [
    "Traceback (most recent call last):",
    "[rank1]: Traceback (most recent call last):",
    "ValueError: 3 is not in list",
    "KeyError: 'loss'",
    "MemoryError",
    "Exception: no data",
    "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB",
    "java.lang.IllegalStateException: closed",
    "Exception in thread Thread-1:",
    "ERROR: No matching distribution found for torhc",
    "ERROR:root:404 from the hub",
    "2025-01-01 10:00:00,123 - train - ERROR - diverged",
    "[\x1b[31mERROR\x1b[0m] diverged",
    "CRITICAL giving up",
    "FATAL: no GPU",
    "Error: no such option",
    "error: unrecognized arguments: --lr",
    "train.py: error: argument --epochs: invalid int value",
    "kernel.cu:3:10: fatal error: cuda.h: No such file or directory",
    "Fatal Python error: Aborted",
    "CUDA error: an illegal memory access was encountered",
    "failed call to cuInit: CUDA_ERROR_NO_DEVICE",
    "CUBLAS_STATUS_ALLOC_FAILED when calling cublasCreate(handle)",
    "NCCL error in: ProcessGroupNCCL.cpp:1275, unhandled system error",
    "node:12:34 [0] misc/socket.cc:484 NCCL WARN socketStartConnect: Connect to 10.0.0.2<4> failed",
    "[rank0]:[E1225 10:00:00.123 ProcessGroupNCCL.cpp:616] Watchdog caught collective operation timeout",
    "E0101 10:00:00.123000 77 api.py:869] failed (exitcode: 1)",
    "Killed",
    "run.sh: line 3:    41 Killed                  python train.py",
    "Segmentation fault",
    "Aborted (core dumped)",
    "Bus error",
    "bash: line 1: pyton: command not found",
]
HARMLESS = [
    "error_rate=0.1",
    "ERROR_RATE=0.1",
    "step 3 error=0.25 val_error: 0.3",
    "error: 0.25",
    "Error: 0.25, loss: 1e-3",
    "ERROR: 12.5%",
    "WORD ERROR RATE 0.1",
    "Test Error: ",
    "epoch 2: error: 1.5e-3 acc: 0.9",
    "MeanSquaredError: 0.25 - val_loss: 0.3",
    "MeanAbsoluteError: nan",
    "{'error': 0.1}",
    "0 errors, 2 warnings",
    "LOG_LEVEL=ERROR",
    "TORCH_NCCL_ASYNC_ERROR_HANDLING=1",
    "    except ValueError:",
    "    raise ValueError(message)",
    "node:12:34 [0] NCCL INFO Channel 00/02",
    "W0101 10:00:00.123000 77 run.py:793] Setting OMP_NUM_THREADS",
    "Killed 3 idle workers",
    "CUDNN_STATUS_SUCCESS",
    "",
]


@pytest.mark.parametrize("line", ERRORS)
def test_error_is_found_on_its_own_line(line):
    assert list(error_numbers(uncoloured(joined([*HARMLESS, line, *HARMLESS])), 0)) == [len(HARMLESS)]


@pytest.mark.parametrize("line", HARMLESS)
def test_line_is_no_error(line):
    assert first_error(joined([line])) == -1


def test_every_error_is_found_in_order_whatever_its_sign():
    lines = [line for error in ERRORS * 3 for line in ("fine " * 20, error)]
    assert list(error_numbers(uncoloured(joined(lines)), 1)) == list(range(2, len(lines) + 1, 2))
