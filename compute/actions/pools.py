"""An autoscaled pool, as an admin describes it."""

from compute.actions.amounts import MAX_CPUS, MAX_GPUS, Reader
from compute.models import Autoscale

MAX_NODES = 1000
GPU_RESOURCES = ("nvidia.com/gpu", "amd.com/gpu")


def read_autoscale(
    *,
    max_nodes: str,
    cpus: str,
    memory: str,
    gpus: str = "",
    gpu_model: str = "",
    gpu_resource: str = "",
    in_gibibytes: bool = False,
) -> Autoscale:
    read = Reader()
    cards = int(read.number("gpus", gpus or "0", places=0, most=MAX_GPUS))
    pool = Autoscale(
        max_nodes=int(read.number("max_nodes", max_nodes or "0", places=0, least=1, most=MAX_NODES)),
        milli_cpus=read.thousandths("cpus", cpus or "0", most=MAX_CPUS),
        memory=read.memory(memory or "0", in_gibibytes=in_gibibytes),
        gpus=cards,
        gpu_model=read.gpu_name("gpu_model", gpu_model, has_gpus=cards > 0),
        gpu_resource=gpu_resource or GPU_RESOURCES[0],
    )
    for name, amount in (("cpus", pool.milli_cpus), ("memory", pool.memory)):
        if not amount and not read.has_refused(name):
            read.refuse(name, "This must be more than 0.", "Give what each node has for runs.")
    if pool.gpu_resource not in GPU_RESOURCES:
        read.refuse("gpu_resource", f"This must be {' or '.join(GPU_RESOURCES)}.")
    read.finish()
    return pool
