"""Who may enter a port, and the sealed tickets and cookies by which any web process knows who is there."""

import base64
import json
from dataclasses import astuple, dataclass
from enum import StrEnum

from cryptography.fernet import Fernet, InvalidToken
from django.contrib.auth import get_user
from django.contrib.sessions.backends.db import SessionStore
from django.core.cache import cache
from django.http import HttpRequest
from django.utils.crypto import salted_hmac

from accounts.access import require_role
from accounts.credentials import digest_of
from accounts.errors import Forbidden, NotFound, Refused
from accounts.models import ApiToken, Role, User
from compute.backends import backend_for
from runs.lookups import find_run
from runs.models import Run
from runs.ports.origins import Port

TICKET_SECONDS = 120
COOKIE_SECONDS = 14 * 24 * 3600


class NoPass(Refused):
    status = 401
    code = "unauthenticated"


class Basis(StrEnum):
    SESSION = "session"
    TOKEN = "token"


@dataclass(frozen=True)
class Pass:
    """It is good for as long as what it rests on, so signing out or revoking the token ends it."""

    port: Port
    basis: Basis
    key: str  # the session's, or the token's id


def run_to_enter(user: User, port: Port) -> Run:
    """The one rule of who may enter. What a port serves can usually run code, so a viewer may not."""
    run = find_run(user, port.run_id)
    require_role(user, run.project, Role.MEMBER)
    if port.number not in run.spec.ports:
        raise NotFound.because(f"{run.label} has no port {port.number}.", cure="A job lists them in ports.")
    restriction = backend_for(run.launched_group.cluster).restriction()
    if restriction and not user.is_instance_admin:  # who may not launch there gets no notebook there either
        raise Forbidden.because(f"{restriction} Only instance admins may open their ports.")
    return run


def holder_of(held: Pass) -> User:
    if held.basis == Basis.SESSION:
        request = HttpRequest()
        request.session = SessionStore(held.key)
        if isinstance(user := get_user(request), User):
            return user
    elif token := ApiToken.objects.filter(pk=held.key, user__is_active=True).select_related("user").first():
        token.user.token_organization_id = token.organization_id
        return token.user
    raise NoPass.because("You are no longer signed in.")


def ticket_for(held: Pass) -> str:
    return _seal("ticket", held)


def redeem(ticket: str, port: Port) -> Pass | None:
    """Once, since an address stays in histories and in proxies' logs."""
    held = _unseal("ticket", ticket, port, TICKET_SECONDS)
    # The signature, as several spellings of base64 decode alike.
    name = held and f"ticket:{digest_of(base64.urlsafe_b64decode(ticket)[-32:].hex())}"
    return held if name and cache.add(name, True, 2 * TICKET_SECONDS) else None


def cookie_for(held: Pass) -> str:
    return _seal("cookie", held)


def pass_in(cookie: str, port: Port) -> Pass | None:
    return _unseal("cookie", cookie, port, COOKIE_SECONDS)


def _seal(purpose: str, held: Pass) -> str:
    return _cipher(purpose).encrypt(json.dumps(astuple(held)).encode()).decode()


def _unseal(purpose: str, sealed: str, port: Port, seconds: int) -> Pass | None:
    try:
        at, basis, key = json.loads(_cipher(purpose).decrypt(sealed, seconds))
    except (InvalidToken, ValueError):
        return None
    return Pass(port, Basis(basis), key) if Port(*at) == port else None


def _cipher(purpose: str) -> Fernet:
    key = salted_hmac("runyard.ports", purpose, algorithm="sha256").digest()
    return Fernet(base64.urlsafe_b64encode(key))
