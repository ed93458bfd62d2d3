"""Makes plain `torchrun train.py` work: it reads each of its flags from a PET_ variable."""

from runs.frameworks.framework import Framework
from runs.frameworks.gang import Gang
from runs.frameworks.scene import Scene, Setup

RENDEZVOUS_SECONDS = 3600  # the default of ten minutes is less than one node may need to pull an image
_HOSTFILE = "input/config/deepspeed-hostfile"


def setup(scene: Scene) -> Setup:
    gang = scene.gang
    if len(gang.members) == 1:
        return Setup(env=variables(gang))
    # DeepSpeed's launcher reads no variables, and with no host file each node would train alone.
    hosts = "".join(f"node-{rank} slots={max(1, each.cards)}\n" for rank, each in enumerate(gang.members))
    launcher = (
        f'deepspeed() {{ command deepspeed --hostfile "${{RUNYARD_CODE_DIR%/*}}/{_HOSTFILE}" --no_ssh '
        f"--node_rank {gang.rank} --master_addr {gang.members[0].address} --master_port {gang.port} "
        '"$@"; }; [ -z "${BASH_VERSION-}" ] || export -f deepspeed; '
    )
    return Setup(env=variables(gang), command=launcher + scene.command, files={f"/opt/ml/{_HOSTFILE}": hosts})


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


FRAMEWORK = Framework(setup)
