"""Each port of each run has a host name of its own, so a browser keeps it from the platform and the rest."""

import re
from dataclasses import dataclass
from urllib.parse import urlsplit

from django.conf import settings
from django.http import HttpRequest
from django.http.request import split_domain_port
from django.urls import reverse

from accounts.errors import Conflict
from accounts.ids import ID_LENGTH

_LABEL = re.compile(rf"([0-9a-z]{{{ID_LENGTH}}})-([1-9][0-9]{{0,4}})")
_LOOPBACK = ("localhost", "127.0.0.1", "[::1]")


@dataclass(frozen=True)
class Port:
    run_id: str
    number: int

    @property
    def link(self) -> str:
        """On the platform, which lets a member through."""
        return f"{settings.PUBLIC_URL}{reverse('run-port', args=[self.run_id, self.number])}"


def origin_for(port: Port, request: HttpRequest) -> str:
    """Whoever reaches the platform by loopback, as through a tunnel, reaches *.localhost in the same way."""
    host, number = split_domain_port(request.get_host())
    if settings.PORTS_URL:
        pattern = str(settings.PORTS_URL)
    elif host in _LOOPBACK and not request.is_secure():
        pattern = f"http://*.localhost:{number}" if number else "http://*.localhost"
    else:
        raise Conflict.because(
            "This server has no address for jobs' ports.",
            cure="An instance admin must set RUNYARD_PORTS_URL to a wildcard address that leads to it, "
            "such as https://*.ports.example.net.",
        )
    return pattern.replace("*", f"{port.run_id}-{port.number}")


def scheme() -> str:
    return "https" if settings.PORTS_URL.startswith("https:") else "http"


def is_for_ports(host: str) -> bool:
    """All of a domain that was set is. Under .localhost the platform itself may have a name."""
    if settings.PORTS_URL:
        return _label_of(host) is not None
    return port_at(host) is not None


def port_at(host: str) -> Port | None:
    found = _LABEL.fullmatch(_label_of(host) or "")
    return Port(found[1], int(found[2])) if found else None


def _label_of(host: str) -> str | None:
    suffix = (urlsplit(settings.PORTS_URL).hostname or "*.localhost").removeprefix("*")
    name, _ = split_domain_port(host)
    return name.removesuffix(suffix) if name.endswith(suffix) else None
