"""Whether RUNYARD_PORTS_URL keeps jobs' pages apart from the platform. It needs no settings."""

import re
from urllib.parse import urlsplit

_PATTERN = re.compile(r"(https?)://\*\.((?:[a-z0-9](?:[a-z0-9-]*[a-z0-9])?\.)*[a-z][a-z0-9-]*)(?::\d{1,5})?")
_CURE = "Set it to a wildcard on a domain of its own, such as https://*.ports.example.net."


def tidied(ports_url: str) -> str:
    return ports_url.strip().rstrip("/").lower()


def fault_of(ports_url: str, public_url: str) -> tuple[str, str] | None:
    """What is wrong, and its cure."""
    if not ports_url:
        return None
    if not (found := _PATTERN.fullmatch(ports_url)):
        return "It must be a scheme, *. and a domain, with at most a port after them.", _CURE
    try:
        public = urlsplit(public_url.strip())
    except ValueError:
        return None  # that is the other setting's fault
    scheme, domain, host = found[1], found[2], (public.hostname or "").rstrip(".")
    if host.endswith(f".{domain}"):
        return "It covers the platform's own host.", _CURE
    if public.scheme == "https":
        # The platform's cookies then have the prefix __Host-, which no other host can set.
        return ("It is plain http, though the platform is not.", "Use https.") if scheme == "http" else None
    if "." in host and host.split(".")[-2:] == domain.split(".")[-2:]:
        return (
            "It shares a domain with the platform, whose cookies a job's page could replace over plain http.",
            "Use another domain, or https for both.",
        )
    return None
