"""What Kubeflow's MPI operator gives the pods of an MPIJob."""

from runs.frameworks import mpi
from runs.frameworks.scene import Scene, Setup
from runs.platforms.kubeflow import as_pod

# The reader puts slotsPerWorker in the key that the job's implementation reads. Each has its own host file.
_HOST_FILES = {
    "I_MPI_PERHOST": ("I_MPI_HYDRA_HOST_FILE", mpi.HYDRA_HOSTFILE),
    "MPICH_SLOTS": ("HYDRA_HOST_FILE", mpi.HYDRA_HOSTFILE),
    "OMPI_MCA_orte_set_default_slots": ("OMPI_MCA_orte_default_hostfile", mpi.HOSTFILE),
}
_FIRST_FOLDER = "/opt/ml/input/config/mpi"  # Stored jobs of one replica may name it.


def setup(scene: Scene) -> Setup:
    spec, gang = scene.spec, scene.gang
    key = next((name for name in _HOST_FILES if name in spec.env), "OMPI_MCA_orte_set_default_slots")
    variable, path = _HOST_FILES[key]
    files = mpi.host_files(spec, gang, spec.env.get(key, "1"))
    if len(gang.members) == 1:
        launches = scene.role == mpi.LAUNCHER
        files[f"{_FIRST_FOLDER}/hostfile"] = files[path]
        files[f"{_FIRST_FOLDER}/discover_hosts.sh"] = "#!/bin/sh\necho localhost\n"
    else:
        launches = gang.rank == mpi.launcher_rank(spec)
    env = {"K_MPI_JOB_ROLE": "launcher", variable: path} if launches else {"K_MPI_JOB_ROLE": "worker"}
    return as_pod(scene, Setup(env=env, files=files))
