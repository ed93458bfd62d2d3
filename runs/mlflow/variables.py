"""What points a job's MLflow client at its own run. Its token opens the MLflow routes of that run alone."""

from collections.abc import Collection

from django.conf import settings
from django.core.signing import BadSignature, Signer

from runs.models import Replica

# The agent holds back the end of a line that may begin a secret, and few lines end in a tilde.
JOB_TOKEN_PREFIX = "~job."
_OWN_SERVER = tuple(f"MLFLOW_TRACKING_{name}" for name in ("URI", "TOKEN", "USERNAME", "PASSWORD"))


def _signer() -> Signer:
    return Signer(salt="runyard.mlflow", sep=".")


def job_token_for(replica: Replica) -> str:
    return JOB_TOKEN_PREFIX + _signer().sign(replica.pk)


def replica_id_in(job_token: str) -> str | None:
    try:
        return _signer().unsign(job_token.removeprefix(JOB_TOKEN_PREFIX))
    except BadSignature:
        return None


def mlflow_variables(
    replica: Replica, own_variables: Collection[str], scripts: str
) -> tuple[dict[str, str], dict[str, str]]:
    """The plain ones and the secret ones. A job that has an MLflow server of its own gets none."""
    if any(name in own_variables or f"{name}=" in scripts for name in _OWN_SERVER):
        return {}, {}
    plain = {
        "MLFLOW_TRACKING_URI": settings.PUBLIC_URL,
        "MLFLOW_RUN_ID": replica.attempt.run_id,
        "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",  # they lead to pages that only MLflow has
        "MLFLOW_DISABLE_TELEMETRY": "true",
        "DO_NOT_TRACK": "true",
    }
    return plain, {"MLFLOW_TRACKING_TOKEN": job_token_for(replica)}
