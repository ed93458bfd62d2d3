"""OICM+: a rank for every script, and the folder's requirements.txt installed."""

from jobstore.spec.foreign.yaml_1_1 import has_content
from runs.frameworks.scene import Scene, Setup
from runs.frameworks.tensorflow import tf_config

REQUIREMENTS = "requirements.txt"


def setup(scene: Scene) -> Setup:
    bootstrap = None
    if has_content(scene.read_code(REQUIREMENTS) or ""):
        bootstrap = f"python -m pip install -r {REQUIREMENTS} || exit\n{scene.spec.bootstrap or ''}"
    ranks = _ranks(scene) if scene.spec.framework == "none" else {}
    return Setup(env={"RAY_USAGE_STATS_ENABLED": "0", **ranks}, bootstrap=bootstrap)


def _ranks(scene: Scene) -> dict[str, str]:
    """What a framework would set, for one process on each replica."""
    gang = scene.gang
    found = {
        "RANK": gang.rank,
        "NODE_RANK": gang.rank,
        "LOCAL_RANK": 0,
        "WORLD_SIZE": len(gang.members),
        "MASTER_ADDR": gang.members[0].address,
        "MASTER_PORT": gang.port,
    }
    if len(gang.members) == 1:
        found["TF_CONFIG"] = tf_config(gang)
    return {name: str(value) for name, value in found.items()}
