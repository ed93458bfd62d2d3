"""This machine's processors, memory and GPUs."""

import os
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import psutil
import pynvml

from compute.scheduler import Card, Node
from compute.scheduler.values import WHOLE

NODE_NAME = "this-machine"  # not the host name, which may change while runs hold allocations
_SHARED_DEVICES = ("/dev/nvidiactl", "/dev/nvidia-uvm", "/dev/nvidia-uvm-tools", "/dev/dxg")


@dataclass(frozen=True)
class Gpu:
    model: str
    uuid: str
    device: str


@cache
def gpus() -> tuple[Gpu, ...]:
    try:
        pynvml.nvmlInit()
    except pynvml.NVMLError:  # no driver
        return ()
    handles = [pynvml.nvmlDeviceGetHandleByIndex(index) for index in range(pynvml.nvmlDeviceGetCount())]
    return tuple(
        Gpu(pynvml.nvmlDeviceGetName(handle), pynvml.nvmlDeviceGetUUID(handle), _device(handle))
        for handle in handles
    )


def _device(handle: object) -> str:
    try:
        return f"/dev/nvidia{pynvml.nvmlDeviceGetMinorNumber(handle)}"
    except pynvml.NVMLError:  # under WSL every card is behind one device
        return "/dev/dxg"


def devices_for(cards: tuple[int, ...]) -> list[str]:
    return [*_SHARED_DEVICES, *(gpus()[card].device for card in cards)] if cards else []


def this_node() -> Node:
    cpus = len(os.sched_getaffinity(0)) if Path("/proc/self").exists() else os.cpu_count() or 1
    cards = tuple(Card(index, gpu.model) for index, gpu in enumerate(gpus()))
    return Node(NODE_NAME, cpus * WHOLE, psutil.virtual_memory().total, cards, shares_cards=True)
