"""With a stand-in for the driver's library: these show what a replica is given, not that a card works."""

import pynvml
import pytest

from compute.backends.base import ReplicaPlan, Workload
from compute.backends.local import machine
from compute.backends.local.backend import LocalBackend
from compute.environments import Environment
from compute.scheduler import Placement, Request


@pytest.fixture
def two_cards(monkeypatch, db):
    answers = {
        "nvmlInit": lambda: None,
        "nvmlDeviceGetCount": lambda: 2,
        "nvmlDeviceGetHandleByIndex": lambda index: index,
        "nvmlDeviceGetName": lambda handle: "NVIDIA L4",
        "nvmlDeviceGetUUID": lambda handle: f"GPU-{handle}",
        "nvmlDeviceGetMinorNumber": lambda handle: 5 - handle,  # not the order of the indexes
    }
    for name, answer in answers.items():
        monkeypatch.setattr(pynvml, name, answer)
    machine.gpus.cache_clear()
    yield
    machine.gpus.cache_clear()


def plan_with(cards):
    replica = ReplicaPlan(
        "worker-0", 0, Placement(Request(1000 * len(cards)), machine.NODE_NAME, cards), "token"
    )
    workload = Workload("run-a-1", "organization", (replica,), Environment("python"), "http://server")
    return LocalBackend().render(workload)[0]


def test_cards_are_in_the_inventory(two_cards):
    assert [card.model for card in LocalBackend().inventory({})[0].cards] == ["NVIDIA L4"] * 2


def test_replica_is_told_of_its_own_cards_only(two_cards):
    assert [plan_with(cards)["env"]["CUDA_VISIBLE_DEVICES"] for cards in [(), (1,)]] == ["", "GPU-1"]


@pytest.mark.services
def test_sandbox_has_the_devices_of_its_own_cards_only(two_cards):
    devices = [{word for word in plan_with(cards)["sandbox"] if "nvidia" in word} for cards in [(), (1,)]]
    assert devices == [set(), {"/dev/nvidia4", "/dev/nvidiactl", "/dev/nvidia-uvm", "/dev/nvidia-uvm-tools"}]
