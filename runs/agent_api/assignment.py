"""What an agent is to run."""

from dataclasses import asdict
from typing import Any

from accounts.actions.secrets import reveal_secrets
from accounts.errors import Conflict
from runs.models import Replica
from runs.outputs import outputs_to_restore
from runyard.agent.wire import PROTOCOL


def assignment_of(replica: Replica) -> dict[str, Any]:
    run = replica.attempt.run
    spec, roles = run.spec, run.spec.resolved_roles()
    secrets = reveal_secrets(run.project, spec.secrets)
    if gone := [name for name in spec.secrets if name not in secrets]:
        raise Conflict.because(f"The secret {gone[0]} has been deleted since the launch.")
    return {
        "protocol": PROTOCOL,
        "command": roles[replica.role].command,
        "bootstrap": spec.bootstrap,
        "pip": [],  # the local backend has them in a layer
        "env": {
            **spec.env,
            "RUNYARD_RUN_ID": run.pk,
            "RUNYARD_ATTEMPT": str(replica.attempt.number),
            "RUNYARD_ROLE": replica.role,
            "RUNYARD_NODE_RANK": str(replica.rank),
            "RUNYARD_NODES": str(sum(role.replicas for role in roles.values())),
        },
        "secrets": secrets,
        "parameters": run.parameters,
        "stop_grace": spec.stop_grace,
        "has_code": bool(run.version.snapshot.manifest),
        "restore": [asdict(file) for file in outputs_to_restore(replica)],
    }
