"""What a Kubeflow job asks of its operator: restarts, deadlines, and the settings of torchrun and MPI."""

from collections.abc import Mapping, Sequence

from jobstore.spec.foreign.keys import Key
from jobstore.spec.foreign.kubeflow_pods import read_priority
from jobstore.spec.foreign.reading import Reading
from jobstore.spec.scalars import as_text
from jobstore.spec.section import as_one_of

MAX_RESTARTS = 10
RESTARTS_WITHOUT_LIMIT = 3
SUCCESS_POLICY, ALL_WORKERS = "TFJOB_SUCCESS_POLICY", "AllWorkers"


def read_run_policy(spec: Key, restarts: Sequence[Key], by_default: bool, reading: Reading) -> None:
    def policy(name: str) -> Key:
        """Older versions have it directly under `spec`."""
        return spec["runPolicy"][name] or spec[name]

    if seconds := (deadline := policy("activeDeadlineSeconds")).integer():
        reading.set("time_limit", f"{seconds}s", deadline.place)
    if policy("suspend").flag():
        policy("suspend").warn("The run is queued as soon as it is launched.")
    if priority := policy("schedulingPolicy")["priorityClass"]:
        read_priority(priority, reading)
    if fewest := policy("schedulingPolicy")["minAvailable"]:
        fewest.warn("All replicas start together.")
    for name in ("cleanPodPolicy", "ttlSecondsAfterFinished"):
        if policy(name):
            policy(name).warn("Replicas are removed when the run ends; its logs and outputs stay.")
    words = [key.read(_restart_policy) for key in restarts]
    limit = policy("backoffLimit")
    count = limit.integer()
    if not any(word != "never" if word else by_default for word in words):
        return
    times = RESTARTS_WITHOUT_LIMIT if count is None else min(count, MAX_RESTARTS)
    reading.set("max_restarts", times, limit.place)
    if count and count > MAX_RESTARTS:
        limit.warn(f"A run is started again {MAX_RESTARTS} times at most.")
    for key, word in zip(restarts, words, strict=True):
        if word and (count is None or word != "onfailure"):
            message = f"After any replica's failure the whole run is started again, up to {times} times."
            key.warn(message, "Change max_restarts for another limit.")
            break


def _restart_policy(value: object) -> str:
    return as_one_of(value, ("never", "onfailure", "exitcode", "always"))


def read_pytorch(spec: Key, counts: Mapping[str, int], reading: Reading) -> list[str]:
    """Puts what the file alone decides in `env`. Gives the names of the variables that it fixes."""
    elastic = spec["elasticPolicy"]
    if spec["nprocPerNode"] and elastic["nProcPerNode"]:
        elastic["nProcPerNode"].error("The job also has nprocPerNode.", "Keep one.")
    flags = {"NPROC_PER_NODE": (spec["nprocPerNode"] or elastic["nProcPerNode"]).text()}
    if elastic:
        low, high = elastic["minReplicas"].integer(), elastic["maxReplicas"].integer()
        workers = counts.get("worker", 1)
        settings = (f"{each['key'].text()}={each['value'].text()}" for each in elastic["rdzvConf"].each())
        flags |= {
            "NNODES": f"{low or high}:{high or low}" if low or high else str(workers),
            "RDZV_BACKEND": elastic["rdzvBackend"].text() or "c10d",
            "RDZV_ID": elastic["rdzvId"].text(),
            "MAX_RESTARTS": elastic["maxRestarts"].text(),
            "RDZV_CONF": ",".join(settings) or None,
            "STANDALONE": "" if elastic["standalone"].flag() else None,
        }
        if flags["RDZV_BACKEND"] in ("c10d", "static"):
            for key in filter(None, (elastic["rdzvHost"], elastic["rdzvPort"])):
                key.warn("The replicas meet at an address that Runyard chooses.")
        elif host := elastic["rdzvHost"].text():
            flags["RDZV_ENDPOINT"] = f"{host}:{elastic['rdzvPort'].integer() or 23456}"
        if low and high and low != high:
            reading.warn(elastic.place, f"The number of workers stays at {workers}.")
    for name, value in flags.items():
        reading.set(("env", f"PET_{name}"), value, (elastic or spec["nprocPerNode"]).place)
    return ["PET_NNODES", "PET_NPROC_PER_NODE", *(f"PET_{name}" for name in flags if flags[name] is not None)]


def read_tensorflow(spec: Key, reading: Reading) -> None:
    policy = spec["successPolicy"]
    if (
        policy.read(lambda value: as_one_of(as_text(value) or "default", ("default", "allworkers")))
        == "allworkers"
    ):
        reading.set(("env", SUCCESS_POLICY), ALL_WORKERS, policy.place)


def read_mpi(spec: Key, reading: Reading) -> None:
    """The slots go in the variable that the implementation reads, by which a run also knows which it is."""
    names = {"openmpi": "OMPI_MCA_orte_set_default_slots", "intel": "I_MPI_PERHOST", "mpich": "MPICH_SLOTS"}
    implementation = spec["mpiImplementation"].read(lambda value: as_one_of(value, tuple(names)))
    slots = spec["slotsPerWorker"]
    reading.set(("env", names[implementation or "openmpi"]), str(slots.integer() or 1), slots.place)
