"""Which server, token and project a command uses."""

import json
import os
import re
import tempfile
from dataclasses import asdict, dataclass, field
from pathlib import Path

import httpx

from runyard.cli.errors import Failure

LOOPBACK = ("localhost", "127.0.0.1", "[::1]")
VARIABLES = ("RUNYARD_URL", "RUNYARD_TOKEN", "RUNYARD_PROJECT")


@dataclass(frozen=True)
class Credentials:
    url: str
    token: str = field(repr=False)
    project: str | None = None


def credentials_file() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "runyard" / "credentials.json"


def server_address(typed: str) -> str:
    """The origin alone, so that the address of any page will do."""
    address = typed.strip()
    if "://" not in address:
        is_local = re.sub(r"(:\d+)?(/.*)?$", "", address) in LOOPBACK
        address = f"{'http' if is_local else 'https'}://{address}"
    try:
        url = httpx.URL(address)
        if url.scheme in ("http", "https") and url.host and (url.port or 0) < 2**16 and " " not in address:
            return f"{url.scheme}://{url.netloc.decode()}"
    except (httpx.InvalidURL, UnicodeError):
        pass
    raise Failure(f'"{typed}" is not the address of a server. Write it as https://HOST or http://HOST:PORT.')


def checked_token(typed: str) -> str:
    if not re.fullmatch(r"[!-~]+", token := typed.strip()):
        raise Failure("That is not a token: a token is one word of ASCII letters, digits and signs.")
    return token


def read_credentials(path: Path) -> Credentials:
    """Our own file and the server's admin.json have the same keys."""
    try:
        saved = json.loads(path.read_text(encoding="utf-8-sig"))
        url, token, project = saved["url"], saved["token"], saved.get("project")
        if isinstance(url, str) and isinstance(token, str) and isinstance(project, str | None):
            return Credentials(server_address(url), checked_token(token), project)
    except (ValueError, KeyError, TypeError):
        pass
    raise Failure(f"{path} is not JSON with a url and a token. Log in with: runyard login URL")


def save_credentials(credentials: Credentials) -> Path:
    path = credentials_file()
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    descriptor, partial = tempfile.mkstemp(dir=path.parent)  # has mode 0600 from its first moment
    try:
        with open(descriptor, "w", encoding="utf-8") as file:
            json.dump(asdict(credentials), file, indent=2)
        os.replace(partial, path)
    finally:
        Path(partial).unlink(missing_ok=True)
    return path


def current_credentials(chosen_project: str | None) -> Credentials:
    url, token, project = (os.environ.get(name, "").strip() for name in VARIABLES)
    url, project = url and server_address(url), chosen_project or project
    if not (url and token and project) and credentials_file().exists():
        saved = read_credentials(credentials_file())
        if url in ("", saved.url):
            return Credentials(saved.url, checked_token(token or saved.token), project or saved.project)
        if not token:
            raise Failure(
                f"RUNYARD_URL is {url}, but the saved token is for {saved.url}.",
                f"Set RUNYARD_TOKEN too, or run: runyard login {url}",
            )
    if not (url and token):
        raise Failure(
            f"You are not logged in. Run: runyard login {url or 'URL'}",
            "Or set both RUNYARD_URL and RUNYARD_TOKEN.",
        )
    return Credentials(url, checked_token(token), project or None)
