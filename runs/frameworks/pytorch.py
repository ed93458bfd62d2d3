"""Makes plain `torchrun train.py` work: it reads each of its flags from a PET_ variable."""

from runs.frameworks.framework import Framework
from runs.frameworks.gang import Gang
from runs.frameworks.scene import Setup

RENDEZVOUS_SECONDS = 3600  # the default of ten minutes is less than one node may need to pull an image


def variables(gang: Gang) -> dict[str, str]:
    processes = [max(1, member.cards) for member in gang.members]
    shared = {"MASTER_ADDR": gang.members[0].address, "MASTER_PORT": gang.port, "NODE_RANK": gang.rank}
    flags = {
        **shared,
        "NNODES": len(gang.members),
        "NPROC_PER_NODE": processes[gang.rank],
        "RDZV_CONF": f"timeout={RENDEZVOUS_SECONDS}",
    }
    found = {**shared, **{f"PET_{name}": value for name, value in flags.items()}}
    if max(processes) == 1:  # then `python train.py` needs no launcher
        found |= {"WORLD_SIZE": len(processes), "RANK": gang.rank, "LOCAL_RANK": 0}
    if gang.shares_a_network:  # a laptop's host name often resolves to nothing
        found["GLOO_SOCKET_IFNAME"] = "lo"
    return {name: str(value) for name, value in found.items()}


FRAMEWORK = Framework(setup=lambda scene: Setup(env=variables(scene.gang)))
