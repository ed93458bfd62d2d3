"""States that take minutes to reach, or that need a webhook which the test cluster lacks."""

from datetime import timedelta

import pytest
from django.utils import timezone

from compute.backends.kubernetes.inventory import ClusterNode
from compute.backends.kubernetes.manifests import OPEN_CHOICE_ANNOTATION
from compute.backends.kubernetes.statuses import observation_of

READY = {"conditions": [{"type": "Ready", "status": "True"}]}


def ago(minutes):
    return (timezone.now() - timedelta(minutes=minutes)).isoformat()


def observed(status, *events, node="a", annotations=None, message=None):
    """Of a pod that is ten minutes old. `events` are (minutes ago, reason, type), oldest first."""
    spec = {"containers": [{"name": "replica", "image": "big", "resources": {}}], "nodeName": node}
    metadata = {"creationTimestamp": ago(10), "annotations": annotations or {}}
    pod = {"metadata": metadata, "spec": spec, "status": status}
    listed = [
        {
            "metadata": {"resourceVersion": number, "creationTimestamp": ago(age)},
            "reason": reason,
            "type": kind,
            "message": message,
        }
        for number, (age, reason, kind) in enumerate(events)
    ]
    its_node = ClusterNode.of({"metadata": {"name": "a", "creationTimestamp": ago(99)}, "status": READY})
    return observation_of(pod, its_node, listed)


def waiting(reason, message=""):
    return {
        "containerStatuses": [
            {"name": "replica", "state": {"waiting": {"reason": reason, "message": message}}}
        ]
    }


@pytest.mark.parametrize(
    ("status", "events", "cause", "words"),
    [
        (waiting("PodInitializing"), [(9, "Pulling", "Normal")], None, "is being pulled"),
        (waiting("PodInitializing"), [(9, "Started", "Normal")], None, "a container that the cluster added"),
        (
            waiting("ErrImagePull", "read: EOF"),
            [(9, "Pulling", "Normal"), (0, "Failed", "Warning")],
            None,
            "(EOF)",
        ),
        (
            waiting("ImagePullBackOff"),
            [(9, "Failed", "Warning"), (8, "Pulling", "Normal")],
            None,
            "being pulled",
        ),
        (waiting("ErrImagePull", "read: EOF"), [(9, "Failed", "Warning")], "image_pull", "(EOF)"),
        ({"phase": "Failed", "initContainerStatuses": [{}]}, [], "start", "that the cluster added"),
        ({"phase": "Failed", "reason": "Evicted", "message": "Low on disk."}, [], "evicted", "(Low on disk)"),
        ({"phase": "Failed", "reason": "OutOfcpu", "message": "No CPU."}, [], "unschedulable", "(No CPU)"),
    ],
)
def test_old_pod_fails_only_for_a_fault_that_has_lasted(status, events, cause, words):
    found = observed(status, *events)
    assert (found.ended, found.cause, words in found.message) == (cause is not None, cause, True)


def test_busy_kubelet_gets_longer_than_one_that_cannot_mount():
    warned = waiting("ContainerCreating"), (3, "FailedMount", "Warning")
    busy = "failed to sync configmap cache: timed out waiting for the condition"
    assert not observed(*warned, message=busy).ended
    assert observed(*warned, message="mount failed: exit status 32").ended


def test_pod_that_no_scheduler_takes_says_so():
    assert "no scheduler has taken it" in observed({"phase": "Pending"}, node=None).message


@pytest.mark.parametrize(
    ("annotations", "minutes", "cause", "words"),
    [
        ({}, 2, "unschedulable", "the node that was chosen for it"),
        ({OPEN_CHOICE_ANNOTATION: "true"}, 14, None, "it waits for the cluster to start a node"),
        ({OPEN_CHOICE_ANNOTATION: "true"}, 16, "unschedulable", "started no node for it in 15 minutes"),
    ],
)
def test_pod_waits_longer_for_a_node_that_the_cluster_may_start(annotations, minutes, cause, words):
    said = "0/1 nodes are available: 1 Insufficient cpu"
    condition = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}
    condition |= {"lastTransitionTime": ago(minutes), "message": f"{said}. preemption: not helpful"}
    found = observed({"conditions": [condition]}, node=None, annotations=annotations)
    assert (found.ended, found.cause, found.node) == (cause is not None, cause, None)
    assert found.message.endswith(f"{words} ({said})")
