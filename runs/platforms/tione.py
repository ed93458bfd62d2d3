"""What TI-ONE gives a task's nodes. Its paths under /opt/ml are Runyard's own."""

import json

from runs.frameworks import mpi, ray
from runs.frameworks.scene import Scene, Setup


def setup(scene: Scene) -> Setup:
    gang = scene.gang
    own = gang.members[gang.rank]
    addresses = [member.address for member in gang.members]
    is_mpi = scene.spec.framework == "mpi"
    names = mpi.hosts_of(scene.spec, gang) if is_mpi else addresses
    nodes = [(name, member.cards) for name, member in zip(names, gang.members, strict=True)]
    env = {
        "NODE_LIST": ",".join(f"{name}:{cards}" for name, cards in nodes),
        "NODE_IP_SLOT_LIST": ",".join(f"{name}:{cards or 1}" for name, cards in nodes),
        "INDEX": gang.rank,
        "MASTER_ADDR": gang.members[0].address,
        "MASTER_PORT": gang.port,
        "WORLD_SIZE": len(gang.members),
        "RANK": gang.rank,
        "GPU_NUM": sum(member.cards for member in gang.members),
        "GPU_NUM_PER_NODE": own.cards,
        "TM_NUM_GPUS": own.cards,
    }
    if is_ray := scene.spec.framework == "ray":
        env["HEAD_ADDR"], env["HEAD_PORT"] = ray.head_address(scene)
    hosts = {"current_host": names[gang.rank], "hosts": names}
    folders = 'export TM_MODEL_DIR="${TM_MODEL_DIR:-$RUNYARD_MODEL_DIR}" '
    folders += 'TM_OUTPUT_DATA_DIR="${TM_OUTPUT_DATA_DIR:-$RUNYARD_OUTPUT_DIR/data}"'
    make_data = 'mkdir -p "$RUNYARD_OUTPUT_DIR/data"'
    only_has_ranks = is_mpi and gang.rank != mpi.launcher_rank(scene.spec)  # so the command does not run here
    return Setup(
        env={name: str(value) for name, value in env.items()},
        command=f"{folders}; {make_data}; {scene.command}",
        bootstrap=f"{make_data}; {scene.spec.bootstrap or ''}" if only_has_ranks or is_ray else None,
        files={"/opt/ml/input/config/resourceconfig.json": json.dumps(hosts)},
    )
