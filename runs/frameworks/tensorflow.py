"""TensorFlow's strategies read their cluster from TF_CONFIG."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterator

from accounts.errors import Problem
from jobstore.spec import JobSpec
from runs.frameworks.framework import Framework, role_problems
from runs.frameworks.gang import Gang
from runs.frameworks.scene import Scene, Setup
from runs.frameworks.success import Success, ranks_of

USUAL_PORT = 2222
CHIEFS = ("chief", "master")  # the second is its older name


def setup(scene: Scene) -> Setup:
    gang = scene.gang
    # A coordinator would wait for a server on an evaluator that it knew of, and an evaluator starts none.
    config = tf_config(gang, without=() if scene.role == "evaluator" else ("evaluator",))
    return Setup(env={"TF_CONFIG": config}, command=_past_the_proxy(gang) + scene.command)


def _past_the_proxy(gang: Gang) -> str:
    """gRPC obeys http_proxy. It reads no_grpc_proxy in place of no_proxy, and matches the ends of names."""
    address = gang.members[0].address
    peers = address if gang.shares_a_network else address.partition(".")[2] or address
    others = "${no_grpc_proxy:+,$no_grpc_proxy}"
    return f': "${{no_grpc_proxy:=${{no_proxy-}}}}"; export no_grpc_proxy="localhost,{peers}{others}"; '


def task_of(gang: Gang) -> dict[str, object]:
    return {"type": gang.members[gang.rank].role, "index": gang.index}


def tf_config(gang: Gang, *, without: Collection[str] = (), **more: object) -> str:
    cluster, crowded = defaultdict(list), gang.shares_a_network
    for rank, member in enumerate(gang.members):
        if member.role not in without:
            host = member.address if len(gang.members) > 1 else "localhost"
            cluster[member.role].append(f"{host}:{gang.port + rank if crowded else USUAL_PORT}")
    return json.dumps({"cluster": cluster, "task": task_of(gang), **more}, separators=(",", ":"))


def problems(spec: JobSpec) -> Iterator[Problem]:
    yield from role_problems(spec, single=CHIEFS, several=("worker", "ps", "evaluator"))
    if all(name in spec.roles for name in CHIEFS):
        yield Problem("A run has a chief or a master, not both.", "roles.master", "Keep one.")
    if not ranks_of(spec, *CHIEFS, "worker"):
        yield Problem("No replica would train.", "roles", "Add the role chief or worker.")


def success(spec: JobSpec) -> Success:
    chief, workers = ranks_of(spec, *CHIEFS), ranks_of(spec, "worker")
    # Under a chief with parameter servers, workers are servers too, and never end.
    finishers = [] if chief and "ps" in spec.roles else workers
    return Success(chief or workers[:1] or [0], {*finishers, *ranks_of(spec, "evaluator")})


FRAMEWORK = Framework(setup, problems, lambda spec: len(ranks_of(spec)), success)
