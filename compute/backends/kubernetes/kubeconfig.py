"""From the kubeconfig that an admin pasted to one that any of our processes can use safely."""

import base64
import json
import re
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from accounts.errors import Refused

MAX_LENGTH = 512 * 1024

_PEM_START = b"-----BEGIN "
_PLACEHOLDERS = ("REDACTED", "DATA+OMITTED")  # what `kubectl config view` prints for secrets
_PASTE_IT_WHOLE = "Paste the output of: kubectl config view --minify --flatten"
_USE_A_TOKEN = "Use the token of a service account: apply deploy/rbac.yaml, and run deploy/kubeconfig.sh."

Section = dict[str, Any]


def self_contained(text: str) -> str:
    """The current context alone, with its certificates inside. The client would run an `exec` entry."""
    if len(text) > MAX_LENGTH:
        raise _refusal("A kubeconfig holds at most 512 KiB.", _PASTE_IT_WHOLE)
    try:
        config = YAML(typ="safe", pure=True).load(text)
        context = _entry(config, "context", config.get("current-context") or _only_context(config))
        cluster, user = _entry(config, "cluster", context["cluster"]), _entry(config, "user", context["user"])
    except YAMLError as error:
        line = getattr(getattr(error, "problem_mark", None), "line", None)
        raise _refusal(f"This is not valid YAML{'' if line is None else f' (line {line + 1})'}.") from None
    except (AttributeError, LookupError, TypeError, ValueError, RecursionError):
        message = "This is not a kubeconfig whose current context names a cluster and a user."
        raise _refusal(message, _PASTE_IT_WHOLE) from None
    return json.dumps(
        {
            "current-context": "only",
            "contexts": [{"name": "only", "context": {"cluster": "only", "user": "only"}}],
            "clusters": [{"name": "only", "cluster": _connection(cluster)}],
            "users": [{"name": "only", "user": _credentials(user)}],
        }
    )


def _entry(config: Section, kind: str, name: object) -> Section:
    """Without its empty values, which kubectl takes as absent."""
    if not isinstance(name, str | int):
        raise TypeError
    for entry in config[f"{kind}s"] or ():
        if entry["name"] == name:
            return {key: value for key, value in (entry[kind] or {}).items() if value not in (None, "")}
    raise _refusal(f"The kubeconfig holds no {kind} named {str(name)[:100]!r}.", _PASTE_IT_WHOLE)


def _only_context(config: Section) -> object:
    first, *others = config["contexts"]
    if others:
        message = "The kubeconfig has several contexts and no current-context."
        raise _refusal(message, f"{_PASTE_IT_WHOLE} --context NAME")
    return first["name"]


def _connection(cluster: Section) -> Section:
    kept: Section = {
        key: _word(cluster, key) for key in ("server", "tls-server-name", "proxy-url") if key in cluster
    }
    try:
        server = urlsplit(kept.get("server", ""))
        is_https = server.scheme == "https" and server.hostname and server.port != 0
    except ValueError:
        is_https = False
    if not is_https:
        raise _refusal("The cluster's server is not an https address.")
    kept["server"] = kept["server"].rstrip("/")
    # The client would take the text "false" for true.
    if not isinstance(unverified := cluster.get("insecure-skip-tls-verify", False), bool):
        raise _refusal("insecure-skip-tls-verify must be true or false, without quotes.")
    if unverified:
        kept["insecure-skip-tls-verify"] = True
    return kept | _pem(cluster, "certificate-authority")


def _credentials(user: Section) -> Section:
    kept = _pem(user, "client-certificate") | _pem(user, "client-key")
    if len(kept) == 1:
        raise _refusal("The kubeconfig's user has a certificate or a key, but not both.", _PASTE_IT_WHOLE)
    if "token" in user:
        kept["token"] = _word(user, "token")
    if not kept:
        others = [key for key in ("exec", "auth-provider", "tokenFile", "username") if key in user]
        how = f"signs in by {others[0]}, which Runyard does not use" if others else "has no credentials"
        raise _refusal(f"The kubeconfig's user {how}.", _USE_A_TOKEN)
    return kept


def _text(section: Section, key: str) -> str:
    value = section[key]
    if not isinstance(value, str):
        raise _refusal(f"The kubeconfig's {key} is not text.")
    if value in _PLACEHOLDERS:
        raise _refusal(f"The kubeconfig's {key} is only the placeholder {value}.", _PASTE_IT_WHOLE)
    return value.strip()


def _word(section: Section, key: str) -> str:
    """It goes into an address or a header."""
    if not re.fullmatch(r"[!-~]+", word := _text(section, key)):
        raise _refusal(f"The kubeconfig's {key} holds a space, a line break or a character beyond ASCII.")
    return word


def _pem(section: Section, key: str) -> Section:
    """As for kubectl, what is inside the kubeconfig comes before a file."""
    inside = f"{key}-data"
    if inside in section:
        try:
            content = base64.b64decode(_text(section, inside))
        except ValueError:
            content = b""
        if _PEM_START not in content or b"-----END " not in content:
            raise _refusal(f"The kubeconfig's {inside} is not a whole PEM file in Base64.", _PASTE_IT_WHOLE)
    elif key in section:
        content = _file_content(_text(section, key))
    else:
        return {}
    return {inside: base64.b64encode(content).decode()}


def _file_content(name: str) -> bytes:
    """A relative path starts at the kubeconfig's own folder, which we do not know."""
    path = Path(name)
    try:
        fit = path.is_absolute() and path.is_file() and path.stat().st_size <= MAX_LENGTH
        content = path.read_bytes() if fit else b""
    except (OSError, ValueError):
        content = b""
    if _PEM_START not in content:
        raise _refusal(f"The server cannot read a certificate or key at {name[:200]}.", _PASTE_IT_WHOLE)
    return content


def _refusal(message: str, cure: str | None = None) -> Refused:
    return Refused.because(message, field="kubeconfig", cure=cure)
