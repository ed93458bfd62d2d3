"""SkyPilot: its variables, and commands that start in ~/sky_workdir."""

import json

from runs.frameworks.scene import Scene, Setup

# On one line, so that the shell's messages give the script's own line numbers. Tasks pass settings
# from `setup` to `run` through ~/.bashrc.
_PRELUDE = (
    '[ -e ~/sky_workdir ] || ln -s "$RUNYARD_CODE_DIR" ~/sky_workdir; '
    "[ ! -f ~/.bashrc ] || . ~/.bashrc; "
    'cd "$RUNYARD_CODE_DIR"; [ ! ~/sky_workdir -ef . ] || cd ~/sky_workdir; '
)


def setup(scene: Scene) -> Setup:
    gang, bootstrap = scene.gang, scene.spec.bootstrap
    place = {
        "NODE_RANK": str(gang.rank),
        "NODE_IPS": "\n".join(member.address for member in gang.members),
        "NUM_GPUS_PER_NODE": str(gang.members[gang.rank].cards),
    }
    cluster = {"cluster_name": f"run-{scene.run_number}", "cloud": "Runyard", "region": None, "zone": None}
    env = {
        **{
            f"{prefix}_{name}": place[name]
            for prefix in ("SKYPILOT", "SKYPILOT_SETUP", "SKY")
            for name in place
        },
        "SKYPILOT_NUM_NODES": str(len(gang.members)),
        "SKYPILOT_TASK_ID": f"sky-{scene.run_id}",  # the same after a restart, as checkpoint paths need
        "SKYPILOT_JOB_ID": f"sky-{scene.run_id}",  # its older name
        "SKYPILOT_INTERNAL_JOB_ID": str(scene.run_number),
        "SKYPILOT_CLUSTER_INFO": json.dumps(cluster),
    }
    return Setup(env=env, command=_PRELUDE + scene.command, bootstrap=bootstrap and _PRELUDE + bootstrap)
