"""What Kubeflow's operators give the pods of a TFJob and a PyTorchJob, and when they call the job done."""

from dataclasses import replace

from jobstore.spec import JobSpec
from jobstore.spec.foreign.kubeflow_policy import ALL_WORKERS, SUCCESS_POLICY
from runs.frameworks import framework_of, tensorflow
from runs.frameworks.scene import Scene, Setup
from runs.frameworks.success import Success, ranks_of
from runs.platforms.image_folder import from_image_folder


def setup(scene: Scene) -> Setup:
    return as_pod(scene, _tensorflow(scene) if scene.spec.platform == "tfjob" else _pytorch(scene))


def success(spec: JobSpec) -> Success | None:
    if spec.platform == "tfjob":
        workers, has_chief = ranks_of(spec, "worker"), ranks_of(spec, *tensorflow.CHIEFS)
        needs_all = spec.env.get(SUCCESS_POLICY) == ALL_WORKERS and workers and not has_chief
        rule = tensorflow.success(spec)
        return replace(rule, deciders=workers) if needs_all else rule
    master = ranks_of(spec, "master")
    return Success(master, finishers=ranks_of(spec, "worker")) if master else None


def as_pod(scene: Scene, own: Setup) -> Setup:
    """Adds what the pods of every operator have."""
    gang, job = scene.gang, scene.spec.name or scene.run_id
    pod = {  # for variables that the manifest takes from a field of the pod
        "RUNYARD_POD_JOB": job,
        "RUNYARD_POD_NAME": f"{job}-{scene.role}-{gang.index}",
        "RUNYARD_POD_ADDRESS": gang.members[gang.rank].address,
        "RUNYARD_POD_INDEX": str(gang.index),
    }
    command = from_image_folder(scene.spec, own.command or scene.command)
    return replace(own, env={**pod, **own.env}, command=command)


def _tensorflow(scene: Scene) -> Setup:
    if len(scene.gang.members) == 1:
        return Setup()
    # DaoCloud's guide reads the task under "job". TensorFlow ignores keys that it does not know.
    config = tensorflow.tf_config(scene.gang, environment="cloud", job=tensorflow.task_of(scene.gang))
    return Setup(env={"TF_CONFIG": config})


def _pytorch(scene: Scene) -> Setup:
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
    added = framework_of(scene.spec).setup(scene).env.keys() - {*env, *given, "GLOO_SOCKET_IFNAME"}
    return Setup(env=env, command=f"unset {' '.join(sorted(added))}; {scene.command}" if added else None)
