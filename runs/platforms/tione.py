"""What TI-ONE gives a task's nodes. Its paths under /opt/ml are Runyard's own."""

import json

from runs.platforms.scene import Scene, Setup


def setup(scene: Scene) -> Setup:
    gang = scene.gang
    own = gang.members[gang.rank]
    env = {
        "NODE_LIST": ",".join(f"{member.address}:{member.cards}" for member in gang.members),
        "NODE_IP_SLOT_LIST": ",".join(f"{member.address}:{member.cards or 1}" for member in gang.members),
        "INDEX": gang.rank,
        "MASTER_ADDR": gang.members[0].address,
        "MASTER_PORT": gang.port,
        "WORLD_SIZE": len(gang.members),
        "RANK": gang.rank,
        "GPU_NUM": sum(member.cards for member in gang.members),
        "GPU_NUM_PER_NODE": own.cards,
        "TM_NUM_GPUS": own.cards,
    }
    hosts = {"current_host": own.address, "hosts": [member.address for member in gang.members]}
    folders = 'export TM_MODEL_DIR="${TM_MODEL_DIR:-$RUNYARD_MODEL_DIR}" '
    folders += 'TM_OUTPUT_DATA_DIR="${TM_OUTPUT_DATA_DIR:-$RUNYARD_OUTPUT_DIR/data}"'
    return Setup(
        env={name: str(value) for name, value in env.items()},
        command=f'{folders}; mkdir -p "$RUNYARD_OUTPUT_DIR/data"; {scene.command}',
        files={"/opt/ml/input/config/resourceconfig.json": json.dumps(hosts)},
    )
