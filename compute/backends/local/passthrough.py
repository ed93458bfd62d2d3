"""The only settings of the server's that reach a job: how to get packages and models from here."""

import configparser
import os
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

_PROXIES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY")
_NAMING_FILES = (
    *("PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL", "PIP_FIND_LINKS", "PIP_CONSTRAINT", "PIP_CERT"),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO"),
)
_ALLOWED = (
    *_NAMING_FILES,
    *_PROXIES,
    *(name.lower() for name in _PROXIES),
    *("PIP_NO_INDEX", "PIP_TRUSTED_HOST", "PIP_PROXY", "PIP_TIMEOUT", "PIP_DEFAULT_TIMEOUT", "PIP_RETRIES"),
    *("HF_ENDPOINT", "HF_HUB_OFFLINE", "HF_HUB_DISABLE_XET", "HF_HUB_DISABLE_TELEMETRY"),
    *("HF_HUB_DOWNLOAD_TIMEOUT", "HF_HUB_ETAG_TIMEOUT"),
)


def passed_variables() -> dict[str, str]:
    known = {**_pip_configuration(), **os.environ}
    return {name: known[name] for name in _ALLOWED if name in known}


def named_files(variables: Mapping[str, str]) -> list[Path]:
    paths = []
    for name in _NAMING_FILES:
        for word in variables.get(name, "").split():
            path = Path(url2pathname(urlsplit(word).path) if word.startswith("file:") else word)
            if path.is_absolute() and path.exists():
                # A mirror on disk keeps its packages beside its index, not inside it.
                paths.append(path.parent if name.endswith("INDEX_URL") and path.name == "simple" else path)
    return paths


def _pip_configuration() -> dict[str, str]:
    """pip's files as the variables that mean the same, in pip's order of precedence."""
    named = os.environ.get("PIP_CONFIG_FILE", "")
    if named == os.devnull:
        return {}
    user = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    files = ["/etc/xdg/pip/pip.conf", "/etc/pip.conf", f"{Path.home()}/.pip/pip.conf", f"{user}/pip/pip.conf"]
    parser = configparser.RawConfigParser()
    parser.read([*files, named])
    return {
        "PIP_" + key.upper().replace("-", "_"): " ".join(value.split())
        for section in ("global", "install")
        if parser.has_section(section)
        for key, value in parser.items(section)
    }
