"""The mail server, as RUNYARD_EMAIL_URL and RUNYARD_EMAIL_FROM name it."""

from email.utils import parseaddr
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

_PORTS = {"smtp": 25, "smtp+tls": 587, "smtp+ssl": 465}


class Server(NamedTuple):
    host: str = ""
    port: int = 25
    user: str = ""
    password: str = ""
    uses_starttls: bool = False
    uses_tls_at_once: bool = False


def server(url: str) -> Server:
    if not url:
        return Server()
    try:
        parts = urlsplit(url)
        port = parts.port or _PORTS.get(parts.scheme, 0)
    except ValueError:
        parts = urlsplit("")
    if parts.scheme not in _PORTS or not parts.hostname or parts.path.strip("/") or parts.query:
        # Without the value, which holds a password.
        raise SystemExit(
            "RUNYARD_EMAIL_URL must be such as smtp+tls://USER:PASSWORD@HOST:587, or smtp:// or smtp+ssl://. "
            "Percent-encode the user and the password."
        )
    user, password = unquote(parts.username or ""), unquote(parts.password or "")
    return Server(
        parts.hostname, port, user, password, parts.scheme == "smtp+tls", parts.scheme == "smtp+ssl"
    )


def sender(address: str, *, is_needed: bool) -> str:
    if is_needed and "@" not in parseaddr(address)[1]:
        raise SystemExit("RUNYARD_EMAIL_URL needs RUNYARD_EMAIL_FROM, such as Runyard <runyard@example.com>.")
    return address
