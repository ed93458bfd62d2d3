"""A replica's token is its id, signed. It opens nothing once its attempt has ended."""

from django.core.signing import BadSignature, Signer
from django.db.models import QuerySet

from accounts.errors import Refused
from runs.models import Replica


class AttemptOver(Refused):
    status = 401
    code = "unauthenticated"


def _signer() -> Signer:
    return Signer(salt="runyard.agent", sep=".")


def refusal() -> AttemptOver:
    return AttemptOver.because("This token is not that of a live attempt.")


def token_for(replica: Replica) -> str:
    return _signer().sign(replica.pk)


def replica_id_in(authorization: str) -> str:
    try:
        return _signer().unsign(authorization.removeprefix("Bearer "))
    except BadSignature:
        raise refusal() from None


def live_replicas() -> QuerySet[Replica]:
    return Replica.objects.filter(attempt__ended_at=None)
