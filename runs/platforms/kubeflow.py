"""What Kubeflow's operators give the pods of a TFJob, a PyTorchJob and an MPIJob."""

import json
from collections import defaultdict

from runs.frameworks import FRAMEWORKS
from runs.platforms.image_folder import from_image_folder
from runs.platforms.scene import Scene, Setup

TF_PORT = 2222
_MPI_FOLDER = "input/config/mpi"


def setup(scene: Scene) -> Setup:
    members, rank = scene.gang.members, scene.gang.rank
    index = sum(member.role == scene.role for member in members[:rank])
    own = {"tfjob": _tensorflow, "pytorchjob": _pytorch, "mpijob": _mpi}[str(scene.spec.platform)](
        scene, index
    )
    job = scene.spec.name or scene.run_id
    pod = {  # for variables that the manifest takes from a field of the pod
        "RUNYARD_POD_JOB": job,
        "RUNYARD_POD_NAME": f"{job}-{scene.role}-{index}",
        "RUNYARD_POD_ADDRESS": members[rank].address,
        "RUNYARD_POD_INDEX": str(index),
    }
    command = from_image_folder(scene.spec, own.command or scene.command)
    return Setup(env={**pod, **own.env}, command=command, files=own.files)


def _tensorflow(scene: Scene, index: int) -> Setup:
    gang = scene.gang
    if len(gang.members) == 1:
        return Setup()
    cluster = defaultdict(list)
    for rank, member in enumerate(gang.members):
        cluster[member.role].append(
            f"{member.address}:{gang.port + rank if gang.shares_a_network else TF_PORT}"
        )
    task = {"type": scene.role, "index": index}
    # DaoCloud's guide reads the task under "job". TensorFlow ignores keys that it does not know.
    config = {"cluster": cluster, "task": task, "environment": "cloud", "job": task}
    return Setup(env={"TF_CONFIG": json.dumps(config, separators=(",", ":"))})


def _pytorch(scene: Scene, index: int) -> Setup:
    gang, given = scene.gang, scene.spec.env
    processes, first = given.get("PET_NPROC_PER_NODE", "auto"), gang.members[0]
    env = {"PYTHONUNBUFFERED": "1", "PET_NPROC_PER_NODE": processes, "PET_NNODES": str(len(gang.members))}
    if first.role == "master":
        each = int(processes) if processes.isdecimal() and len(processes) < 10 else 1
        master = {"MASTER_ADDR": first.address, "MASTER_PORT": str(gang.port)}
        env |= master | {f"PET_{name}": value for name, value in master.items()}
        env |= {"RANK": str(gang.rank), "PET_NODE_RANK": str(gang.rank)}
        env["WORLD_SIZE"] = str(each * len(gang.members))
    if "PET_RDZV_BACKEND" in given:  # an elastic job
        env["PET_RDZV_ENDPOINT"] = f"{first.address}:{gang.port}"
    # Scripts tell by a variable such as LOCAL_RANK how they were started, so none may be added.
    added = FRAMEWORKS[scene.spec.framework](gang).keys() - {*env, *given, "GLOO_SOCKET_IFNAME"}
    return Setup(env=env, command=f"unset {' '.join(sorted(added))}; {scene.command}" if added else None)


def _mpi(scene: Scene, index: int) -> Setup:
    given, members = scene.spec.env, scene.gang.members
    if slots := given.get("I_MPI_PERHOST"):
        variable, line = "I_MPI_HYDRA_HOST_FILE", f":{slots}"
    elif slots := given.get("MPICH_SLOTS"):
        variable, line = "HYDRA_HOST_FILE", f":{slots}"
    else:
        variable = "OMPI_MCA_orte_default_hostfile"
        line = f" slots={given.get('OMPI_MCA_orte_set_default_slots', '1')}"
    hosts = [member.address for member in members if member.role == "worker"] or ["localhost"]
    files = {
        f"/opt/ml/{_MPI_FOLDER}/hostfile": "".join(f"{host}{line}\n" for host in hosts),
        f"/opt/ml/{_MPI_FOLDER}/discover_hosts.sh": "#!/bin/sh\n"
        + "".join(f"echo {host}\n" for host in hosts),
    }
    if scene.role != "launcher":
        return Setup(env={"K_MPI_JOB_ROLE": "worker"}, files=files)
    command = f'export {variable}="${{{variable}:-${{RUNYARD_CODE_DIR%/*}}/{_MPI_FOLDER}/hostfile}}"; '
    return Setup(env={"K_MPI_JOB_ROLE": "launcher"}, command=command + scene.command, files=files)
