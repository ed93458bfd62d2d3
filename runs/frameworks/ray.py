"""A Ray cluster for each attempt. The command runs on its head, and the others only lend their nodes."""

import json
import math
from collections.abc import Iterator
from pathlib import Path

from accounts.errors import Problem
from jobstore.spec import JobSpec
from runs.frameworks.framework import Framework, role_problems
from runs.frameworks.gang import Gang
from runs.frameworks.scene import Scene, Setup
from runs.frameworks.success import Success, ranks_of

HEAD = "head"
OBJECT_STORE_SHARE = 0.3  # as Ray's default, which it would take of the whole machine
SMALLEST_OBJECT_STORE = 80 * 2**20  # Ray refuses much less
_FOLDER = "input/ray"
# Ray's own defaults are fixed numbers, on which two nodes of one machine would collide.
_HEADS_PORTS = ("port", "roll-call", "ray-client-server-port", "dashboard-port", "dashboard", "autoscaler")
_NODES_PORTS = (
    *("node-manager-port", "object-manager-port", "metrics-export-port", "runtime-env-agent-port"),
    *("dashboard-agent-listen-port", "dashboard-agent-grpc-port"),
)


def setup(scene: Scene) -> Setup:
    gang, head = scene.gang, _head_of(scene.spec)
    head_host, head_port = head_address(scene)
    ports = {name: gang.port + offset for offset, name in enumerate(_HEADS_PORTS)}
    names = [
        f"{name}-{n}" for name, role in scene.spec.resolved_roles().items() for n in range(role.replicas)
    ]
    plan = {
        "name": names[gang.rank],
        "host": _host_of(gang, gang.rank),
        "head": head_host,
        "workers": [name for name in names if name != names[head]] if gang.rank == head else None,
        "heads_ports": ports,
        "flags": {**_nodes_ports(gang), **_resources(scene)},
        # Ours is for the whole replica. Without one, Ray gives each task as many threads as it has CPUs.
        "unset": [] if "OMP_NUM_THREADS" in scene.spec.env else ["OMP_NUM_THREADS"],
    }
    start = f'"$(command -v python || command -v python3)" "${{RUNYARD_CODE_DIR%/*}}/{_FOLDER}/start_ray.py"'
    return Setup(
        env={
            "RAY_ADDRESS": f"{head_host}:{head_port}",
            "RAY_AUTH_MODE": "token",
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_USAGE_STATS_REPORT_URL": "nowhere",  # or Ray's makers are told that statistics are off
            "RAY_worker_niceness": "0",  # at Ray's 15, tasks starve beside other runs
            # Without the dashboard, Ray Train says this every second, which would also hide a stall.
            "RAY_DEDUP_LOGS_SKIP_REGEX": "Failed to query Ray Train Controller actor state",
            "DASHBOARD_METRIC_PORT": str(ports["dashboard"]),
            "AUTOSCALER_METRIC_PORT": str(ports["autoscaler"]),
        },
        # The agent holds back the end of a line that may begin a secret, and few lines end in a tilde.
        secrets={"RAY_AUTH_TOKEN": f"~ray.{scene.attempt_key}"},
        command=f"{start} || exit; {scene.command}" if gang.rank == head else start,
        files={
            f"/opt/ml/{_FOLDER}/start_ray.py": Path(__file__).with_name("start_ray.py").read_text(),
            f"/opt/ml/{_FOLDER}/plan.json": json.dumps(plan),
        },
    )


def head_address(scene: Scene) -> tuple[str, int]:
    return _host_of(scene.gang, _head_of(scene.spec)), scene.gang.port + _HEADS_PORTS.index("port")


def _head_of(spec: JobSpec) -> int:
    return next(iter(ranks_of(spec, HEAD)), 0)


def _host_of(gang: Gang, rank: int) -> str:
    """Ray Train tells nodes apart by address, and Ray would replace 127.0.0.1 by the machine's outer one."""
    address = gang.members[rank].address
    return f"127.0.{rank // 250}.{rank % 250 + 2}" if address == "127.0.0.1" else address


def _nodes_ports(gang: Gang) -> dict[str, int]:
    first = gang.port + len(_HEADS_PORTS) + (gang.rank * len(_NODES_PORTS) if gang.shares_a_network else 0)
    chosen_by_the_kernel = {"min-worker-port": 0, "max-worker-port": 0}
    return {name: first + offset for offset, name in enumerate(_NODES_PORTS)} | chosen_by_the_kernel


def _resources(scene: Scene) -> dict[str, int]:
    """Ray measures what the replica does not reserve."""
    reserved = scene.spec.resolved_roles()[scene.role].resources
    flags = {"num-gpus": scene.gang.members[scene.gang.rank].cards or math.ceil(reserved.gpus)}
    if reserved.cpus:
        flags["num-cpus"] = math.ceil(reserved.cpus)
    if reserved.memory:
        flags["object-store-memory"] = max(SMALLEST_OBJECT_STORE, int(reserved.memory * OBJECT_STORE_SHARE))
        flags["memory"] = int(reserved.memory * (1 - OBJECT_STORE_SHARE))
    return flags


def problems(spec: JobSpec) -> Iterator[Problem]:
    """Any other role is a kind of worker."""
    return role_problems(spec, single=(HEAD,), several=("worker", *(spec.roles.keys() - {HEAD})))


def ports(spec: JobSpec) -> int:
    return len(_HEADS_PORTS) + len(_NODES_PORTS) * len(ranks_of(spec))


FRAMEWORK = Framework(setup, problems, ports, lambda spec: Success({_head_of(spec)}))
