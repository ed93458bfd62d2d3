"""From the kubeconfig that an admin pasted to one that any of our processes can use safely."""

import base64
import json
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError

from accounts.errors import Refused

_CLUSTER_KEYS = {
    "server",
    "certificate-authority-data",
    "insecure-skip-tls-verify",
    "tls-server-name",
    "proxy-url",
}
_USER_KEYS = {"token", "client-certificate-data", "client-key-data"}
_FILES = ("certificate-authority", "client-certificate", "client-key")
_USE_A_TOKEN = "Use the token of a service account, as docs/kubernetes.md shows."


def self_contained(text: str) -> str:
    """The current context alone, with its certificates inside. The client would run an `exec` entry."""
    try:
        config = YAML(typ="safe", pure=True).load(text)
        contexts = config["contexts"]
        context = _named(contexts, config.get("current-context") or _only_name(contexts))["context"]
        cluster = dict(_named(config["clusters"], context["cluster"])["cluster"])
        user = dict(_named(config["users"], context["user"])["user"])
    except YAMLError as error:
        line = getattr(getattr(error, "problem_mark", None), "line", None)
        raise _refusal(f"This is not valid YAML{'' if line is None else f' (line {line + 1})'}.") from None
    except (AttributeError, LookupError, TypeError, ValueError, RecursionError):
        message = "This is not a kubeconfig whose current context names a cluster and a user that it holds."
        raise _refusal(message, "Paste the output of: kubectl config view --minify --flatten") from None
    if not str(cluster.get("server")).startswith("https://"):
        raise _refusal("The cluster's server is not an https address.")
    for section in (cluster, user):
        for key in section.keys() & _FILES:
            section.setdefault(f"{key}-data", _file_content(str(section[key])))
    if not user.keys() & _USER_KEYS:
        others = sorted(user.keys() & {"exec", "auth-provider", "tokenFile", "username"})
        how = f"signs in by {others[0]}, which Runyard does not use" if others else "has no credentials"
        raise _refusal(f"The kubeconfig's user {how}.", _USE_A_TOKEN)
    return json.dumps(
        {
            "current-context": "only",
            "contexts": [{"name": "only", "context": {"cluster": "only", "user": "only"}}],
            "clusters": [
                {"name": "only", "cluster": {key: cluster[key] for key in cluster.keys() & _CLUSTER_KEYS}}
            ],
            "users": [{"name": "only", "user": {key: user[key] for key in user.keys() & _USER_KEYS}}],
        },
        default=str,
    )


def _named(entries: list[dict[str, Any]], name: object) -> dict[str, Any]:
    return {entry["name"]: entry for entry in entries}[name]


def _only_name(entries: list[dict[str, Any]]) -> object:
    (only,) = entries
    return only["name"]


def _file_content(path: str) -> str:
    try:
        content = Path(path).read_bytes() if Path(path).is_file() else b""
    except (OSError, ValueError):
        content = b""
    if b"-----BEGIN " not in content:
        cure = "Put it inside, with: kubectl config view --minify --flatten"
        raise _refusal(f"The server cannot read a certificate or key at {path}.", cure)
    return base64.b64encode(content).decode()


def _refusal(message: str, cure: str | None = None) -> Refused:
    return Refused.because(message, field="kubeconfig", cure=cure)
