from pathlib import Path

from tests.support.stacks import STACKS, on_path

TRAIN = {"train.py": Path(__file__).with_name("mpi_train.py").read_text()}


def with_mpi():
    """What to put before a job's command. The library finds its own only from where it really lies."""
    return f"{on_path('mpi')}export MPI4PY_LIBMPI={STACKS}/mpi/openmpi/lib/libmpi.so.40; "
