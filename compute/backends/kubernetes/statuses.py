"""A pod's status, in plain words. Each message completes "worker-0 failed: …" or "worker-0: …"."""

import re
from dataclasses import replace
from datetime import datetime, timedelta

from django.conf import settings
from django.utils import timezone
from kubernetes.utils.quantity import parse_quantity

from compute.backends.base import Mishap, Observation
from compute.backends.kubernetes.api import Object
from compute.backends.kubernetes.inventory import ClusterNode
from compute.backends.kubernetes.manifests import NO_PYTHON, OPEN_CHOICE_ANNOTATION, STAGER

_PULL_FAULTS = ("ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull")
# What registries and containerd say when trying again will not help, and what it means.
_FINAL_PULL_FAULTS = {
    r"invalid reference|couldn't parse image": "its name is not valid",
    r"unauthorized|access denied|authorization failed|403 forbidden": (
        "it does not exist, or it needs a login under Settings > Registries"
    ),
    r": not found|manifest unknown|no match for platform": "the registry does not have it",
}
_DISRUPTIONS = {
    "EvictionByEvictionAPI": "its pod was evicted, as happens when a node is drained",
    "PreemptionByScheduler": "its pod was evicted to make room for one of higher priority",
    "DeletionByTaintManager": "its pod was evicted because its node became unfit",
}
_MAX_QUOTE = 400
NEW_NODE_MINUTES = 15  # how long an autoscaler gets to start a node
NEW_VOLUME_MINUTES = 10  # how long a provisioner gets to make a volume
BUSY_PATIENCE = 10
_SLOW_CACHE = re.compile(r"failed to sync \w+ cache")
BINDING_PATIENCE = 5  # times the usual: a cluster may be making a disk, and retries a claim only every 15 s
_MISSING_CLAIM = re.compile(r'persistentvolumeclaim "([^"]+)" (not found|is being deleted)')
_UNBOUND_CLAIM = re.compile(r"unbound immediate PersistentVolumeClaims|available persistent volumes to bind")


def has_exited(pod: Object) -> bool:
    return "terminated" in _state(pod) or pod["status"].get("phase") in ("Succeeded", "Failed")


def is_running(pod: Object) -> bool:
    return "running" in _state(pod)


def is_waiting(pod: Object) -> bool:
    """Only its events tell what such a pod waits for."""
    return "waiting" in _state(pod) or "waiting" in _state(pod, STAGER)


def observation_of(pod: Object, node: ClusterNode | None, events: list[Object]) -> Observation:
    """`node` is the pod's own, if it is bound to one that still exists."""
    observation = replace(_progress(pod, node, events), image_id=_status(pod).get("imageID"))
    return replace(observation, node=pod["spec"].get("nodeName")) if _is_open_choice(pod) else observation


def _is_open_choice(pod: Object) -> bool:
    return OPEN_CHOICE_ANNOTATION in pod["metadata"].get("annotations", {})


def _progress(pod: Object, node: ClusterNode | None, events: list[Object]) -> Observation:
    disruption = _disruption(pod)
    if has_exited(pod):
        return _exit(pod, disruption)
    name, deadline = pod["spec"].get("nodeName"), pod["metadata"].get("deletionTimestamp")
    if name is None:
        return replace(disruption, ended=True) if disruption else _unscheduled(pod)
    if node is None:
        return Observation(True, None, Mishap.NODE_LOST, f"its node {name} has left the cluster")
    if not node.ready:
        return _patiently(node.ready_changed_at, Mishap.NODE_LOST, f"its node {name} has stopped answering")
    if deadline and _is_long_past(_time(deadline)):
        return Observation(True, None, Mishap.LOST, f"its node {name} never confirmed that it had stopped")
    if running := _state(pod).get("running"):
        trouble = disruption or _stager_trouble(pod, events)
        return trouble or Observation(running_since=_time(running["startedAt"]))
    return disruption or _not_begun(pod, events)


def _stager_trouble(pod: Object, events: list[Object]) -> Observation | None:
    """The agent would wait for ever for a stager that never began."""
    state = _state(pod, STAGER)
    if "waiting" in state:
        return _not_begun(pod, events, STAGER)
    end = state.get("terminated", {})
    if end.get("reason") == "StartError" or end.get("exitCode") in (1, 127):
        said = _quote(end.get("message", "").strip().rpartition("\n")[2])
        message = f"its mounts could not be staged in the image {_container(pod, STAGER)['image']} ({said})"
        return Observation(True, None, Mishap.START, message)
    return None


def _state(pod: Object, name: str = "replica") -> Object:
    return dict(_status(pod, name).get("state", {}))


def _status(pod: Object, name: str = "replica") -> Object:
    # Admission webhooks may add containers of their own.
    statuses = pod["status"].get("containerStatuses", ())
    return next((each for each in statuses if each["name"] == name), {})


def _container(pod: Object, name: str = "replica") -> Object:
    return dict(next(each for each in pod["spec"]["containers"] if each["name"] == name))


def _condition(pod: Object, kind: str, status: str) -> Object:
    conditions = pod["status"].get("conditions", ())
    return next((each for each in conditions if (each["type"], each["status"]) == (kind, status)), {})


def _time(text: str) -> datetime:
    return datetime.fromisoformat(text)


def _is_long_past(moment: datetime, times: int = 1) -> bool:
    return timezone.now() - moment > timedelta(seconds=times * settings.POD_PATIENCE_SECONDS)


def _patiently(since: datetime, cause: Mishap, message: str, times: int = 1) -> Observation:
    is_late = _is_long_past(since, times)
    return Observation(True, None, cause, message) if is_late else Observation(message=message)


def _quote(text: str | None) -> str:
    words = " ".join((text or "").replace("\0", "").split()).rstrip(".")
    return words if len(words) <= _MAX_QUOTE else f"…{words[-_MAX_QUOTE:]}"


def _disruption(pod: Object) -> Observation | None:
    """Known as soon as it begins, before the pod has ended."""
    status, target = pod["status"], _condition(pod, "DisruptionTarget", "True")
    if status.get("reason") == "Evicted" or target.get("reason") == "TerminationByKubelet":
        why = _quote(status.get("message") or target.get("message"))
        return Observation(cause=Mishap.EVICTED, message=f"its node evicted it ({why})")
    if "deletionTimestamp" not in pod["metadata"]:
        return None
    if target.get("reason") == "DeletionByPodGC":
        return Observation(cause=Mishap.NODE_LOST, message="its node has left the cluster")
    if target:
        return Observation(
            cause=Mishap.EVICTED, message=_DISRUPTIONS.get(target["reason"], "its pod was evicted")
        )
    return Observation(cause=Mishap.INTERRUPTED, message="its pod was deleted")


def _exit(pod: Object, disruption: Observation | None) -> Observation:
    end, container = _state(pod).get("terminated", {}), _container(pod)
    code, said = end.get("exitCode"), end.get("message", "")
    # Set when any process was killed, even if the container then exits with 0.
    if end.get("reason") == "OOMKilled":
        limit = container["resources"].get("limits", {}).get("memory")
        why = "its node ran out of memory"
        if limit:
            why = f"it needed more than its {parse_quantity(limit) / 2**20:,.0f} MiB of memory"
        return Observation(True, code, Mishap.OUT_OF_MEMORY, f"{why}. Raise resources.memory")
    if disruption:
        return replace(disruption, ended=True, exit_code=code)
    if not end:
        why = _quote(pod["status"].get("message"))
        if not why and "initContainerStatuses" in pod["status"]:
            return Observation(
                True, None, Mishap.START, "a container that the cluster added to its pod failed"
            )
        return Observation(True, None, Mishap.UNSCHEDULABLE, f"its node turned it away ({why})")
    if said.strip() == NO_PYTHON or (end.get("reason") == "StartError" and "/bin/sh" in said):
        lacking = "no Python on its PATH" if said.strip() == NO_PYTHON else "no /bin/sh"
        message = (
            f"the image {container['image']} has {lacking}. Runyard needs a shell and Python 3.8 or later"
        )
        return Observation(True, code, Mishap.NO_PYTHON, message)
    return Observation(True, code, message=_quote(said.strip().rpartition("\n")[2]) or None)


def _unscheduled(pod: Object) -> Observation:
    condition = _condition(pod, "PodScheduled", "False")
    if trouble := _claim_trouble(pod, condition):
        return trouble
    if condition.get("reason") != "Unschedulable":
        held = _is_long_past(_time(pod["metadata"]["creationTimestamp"]))
        why = _quote(condition.get("message")) or "no scheduler has taken it"
        return Observation(message=f"Kubernetes has not placed it yet ({why})" if held else None)
    # The rest is about preemption, and about the nodes to which we did not pin it.
    said = _quote(re.split(r"\. (no new claims|preemption:)", condition.get("message", ""))[0])
    since = _time(condition["lastTransitionTime"])
    if not _is_open_choice(pod):
        message = f"Kubernetes cannot place it on the node that was chosen for it ({said})"
        return _patiently(since, Mishap.UNSCHEDULABLE, message)
    if timezone.now() - since <= timedelta(minutes=NEW_NODE_MINUTES):
        return Observation(message=f"it waits for the cluster to start a node ({said})")
    message = f"the cluster started no node for it in {NEW_NODE_MINUTES} minutes ({said})"
    return Observation(True, None, Mishap.UNSCHEDULABLE, message)


def _claim_trouble(pod: Object, unscheduled: Object) -> Observation | None:
    volumes, said = pod["spec"].get("volumes", ()), unscheduled.get("message", "")
    claims = [
        each["persistentVolumeClaim"]["claimName"] for each in volumes if "persistentVolumeClaim" in each
    ]
    if not claims:
        return None
    since, namespace = _time(pod["metadata"]["creationTimestamp"]), pod["metadata"]["namespace"]
    if missing := _MISSING_CLAIM.search(said):
        message = f"it mounts the claim {missing[1]}, which the namespace {namespace} does not have"
        return _patiently(since, Mishap.START, f"{message}. An admin of the cluster must create it")
    which = f"its claim {claims[0]}" if len(claims) == 1 else f"one of its claims {', '.join(claims)}"
    message = (
        f"{which}, in the namespace {namespace}, is bound to no volume. "
        "An admin of the cluster must provide one, or name a storage class that can"
    )
    if _UNBOUND_CLAIM.search(said):
        return _patiently(since, Mishap.START, message, BINDING_PATIENCE)
    # While the scheduler waits for a provisioner, it says nothing.
    if "VolumeBinding" in said or (not unscheduled and _is_long_past(since)):
        if timezone.now() - since > timedelta(minutes=NEW_VOLUME_MINUTES):
            return Observation(True, None, Mishap.START, message)
        return Observation(
            message=f"Kubernetes has not placed it yet, and may be making a volume for {which}"
        )
    return None


def _not_begun(pod: Object, events: list[Object], name: str = "replica") -> Observation:
    waiting, image = _state(pod, name).get("waiting", {}), _container(pod, name)["image"]
    reason, said = waiting.get("reason"), _quote(waiting.get("message"))
    unpulled = f"the image {image} could not be pulled"
    for pattern, meaning in _FINAL_PULL_FAULTS.items() if reason in _PULL_FAULTS else ():
        if re.search(pattern, waiting.get("message", ""), re.IGNORECASE):
            return Observation(True, None, Mishap.IMAGE_PULL, f"{unpulled}: {meaning} ({said})")
    # While it tries again, a kubelet goes on showing the last fault.
    latest: Object = max(events, key=lambda event: int(event["metadata"]["resourceVersion"]), default={})
    if latest.get("reason") == "Pulling":
        return Observation(
            message=f"the image {image} is being pulled, which can take minutes the first time"
        )
    warned = [event["metadata"]["creationTimestamp"] for event in events if event.get("type") == "Warning"]
    since = _time(min(warned)) if warned else timezone.now()
    if reason in _PULL_FAULTS:
        # The last part of a chain of errors is the cause, and stays the same from one try to the next.
        return _patiently(since, Mishap.IMAGE_PULL, f"{unpulled} ({said.rpartition(': ')[2]})")
    if reason not in (None, "ContainerCreating", "PodInitializing"):
        return _patiently(since, Mishap.START, f"its container cannot be created ({said or reason})")
    if latest.get("type") == "Warning":
        said = _quote(latest.get("message"))
        # A kubelet gives its own cache a second, so a busy one says this of a pod that will start.
        times = BUSY_PATIENCE if _SLOW_CACHE.search(said) else 1
        return _patiently(since, Mishap.START, f"its node cannot prepare it ({said})", times)
    added = "it waits for a container that the cluster added to its pod"
    return Observation(message=added if reason == "PodInitializing" and events else None)
