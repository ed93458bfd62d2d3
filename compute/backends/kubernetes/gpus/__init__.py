"""A node's GPUs, read by the contract of the plugin that advertises them."""

from compute.backends.kubernetes.gpus import amd, hami, nvidia
from compute.backends.kubernetes.gpus.contract import Advertised, Ask, Gpus
from compute.backends.kubernetes.gpus.counted import CountedGpus

__all__ = ["GPU_TAINTS", "Advertised", "Ask", "Gpus", "gpus_of"]

GPU_TAINTS = (nvidia.RESOURCE, amd.RESOURCE)


def gpus_of(node: Advertised) -> Gpus:
    if hami.REGISTER in node.annotations:
        return hami.HamiGpus.of(node)
    return CountedGpus.of([*nvidia.stocks_of(node), *amd.stocks_of(node)])
