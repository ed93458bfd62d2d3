"""What NVIDIA Base Command gives a job's replicas. The agent adds `bcprun`."""

from runs.frameworks.scene import Scene, Setup
from runs.platforms.image_folder import from_image_folder


def setup(scene: Scene) -> Setup:
    gang, spec = scene.gang, scene.spec
    env = {
        "NGC_JOB_ID": scene.run_number,
        "NGC_ARRAY_SIZE": len(gang.members),
        "NGC_ARRAY_INDEX": gang.rank,
        "NGC_REPLICA_ID": gang.rank,
        "NGC_GPUS_PER_NODE": gang.members[gang.rank].cards,
        "NGC_MASTER_ADDR": gang.members[0].address,
        "NGC_MASTER_PORT": gang.port,
        "NGC_RESULT_DIR": spec.output_path or "/opt/ml/output",
    }
    # Without a sandbox the result folder is not at the job's own path.
    prelude = '[ "$NGC_RESULT_DIR" -ef "$RUNYARD_OUTPUT_DIR" ] || NGC_RESULT_DIR=$RUNYARD_OUTPUT_DIR; '
    return Setup(
        env={name: str(value) for name, value in env.items()},
        command=from_image_folder(spec, prelude + scene.command),
    )
