"""Launch to first log line on Kubernetes, beside a bare pod that runs the same command, in turn.

Usage: tests/cluster/with-services .venv/bin/python -m bench.pod_launch
"""

import tempfile
import time
from contextlib import suppress
from pathlib import Path

from kubernetes import client, config

from bench.startup import FIRST_LINE, launch_to_first_line, show
from tests.support.cluster import Cluster, image
from tests.support.s3 import S3Server
from tests.support.services import HOST
from tests.support.stack import Stack

ROUNDS = 21


def bare_pod_to_first_line(api: client.CoreV1Api) -> float:
    """From creating the pod until the API server returns its line."""
    container = {"name": "bare", "image": image("python"), "command": ["python", "-c", FIRST_LINE]}
    pod = {
        "metadata": {"generateName": "bare-"},
        "spec": {"restartPolicy": "Never", "containers": [container]},
    }
    began = time.perf_counter()
    name, log = api.create_namespaced_pod("default", pod).metadata.name, ""
    while not log:
        time.sleep(0.01)
        with suppress(client.ApiException):  # until its container has started
            log = api.read_namespaced_pod_log(name, "default")
    elapsed = time.perf_counter() - began
    # As a run is waited for, so that neither measurement overlaps the other's clearing up.
    while api.read_namespaced_pod(name, "default").status.phase != "Succeeded":
        time.sleep(0.05)
    api.delete_namespaced_pod(name, "default")
    return elapsed


def main() -> None:
    cluster = Cluster()
    api = client.CoreV1Api(config.new_client_from_config(cluster.env["KUBECONFIG"]))
    with (
        tempfile.TemporaryDirectory() as scratch,
        S3Server(Path(scratch, "s3"), HOST) as s3,
        Stack(scratch, s3.new_bucket()) as stack,
    ):
        cluster.register(stack)
        warm_up, *rounds = [
            (launch_to_first_line(stack), bare_pod_to_first_line(api)) for _ in range(ROUNDS + 1)
        ]
    ours, bare = map(list, zip(*rounds, strict=True))
    show("Launch to first line", "s", ours, "1.5 times a bare pod", "a bare pod", bare)
    print(f"The organization's first run, which makes its namespace: {warm_up[0]:.2f} s")


if __name__ == "__main__":
    main()
