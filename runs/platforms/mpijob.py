"""What Kubeflow's MPI operator gives the pods of an MPIJob."""

from runs.frameworks import mpi
from runs.frameworks.scene import Scene, Setup
from runs.platforms.kubeflow import as_pod

# The reader puts slotsPerWorker in the one that the job's implementation reads.
_SLOTS = ("I_MPI_PERHOST", "MPICH_SLOTS", "OMPI_MCA_orte_set_default_slots")


def setup(scene: Scene) -> Setup:
    spec, gang = scene.spec, scene.gang
    slots = next((spec.env[name] for name in _SLOTS if name in spec.env), "1")
    role = "launcher" if gang.rank == mpi.launcher_rank(spec) else "worker"
    env = {**mpi.setup(scene).env, "K_MPI_JOB_ROLE": role}  # a launcher alone has no framework
    return as_pod(scene, Setup(env=env, files=mpi.host_files(spec, gang, slots)))
