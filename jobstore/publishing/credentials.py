"""What looks like a credential in a file. Code that only names one, or shows its shape, is not."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from jobstore.spec.credentials import names_a_credential

_FILE_NAME = re.compile(
    r"""\.env(\.(?!(example|sample|template|dist)$).+)? | [._]netrc | \.pgpass | \.git-credentials
    | \.pypirc | \.htpasswd | \.s3cfg | credentials(\.json)? | kaggle\.json
    | id_(rsa|dsa|ecdsa|ed25519) | .+\.(p12|pfx|jks|ppk) | (.+\.)?kubeconfig""",
    re.VERBOSE | re.IGNORECASE,
)
# Each starts with fixed text, which lets the search skip ahead, and none backtracks far.
_SHAPES = [
    (kind, re.compile(pattern))
    for kind, pattern in (
        ("a private key", rb"-----BEGIN [A-Z ]{0,20}PRIVATE KEY[A-Z ]{0,6}-----(\s|\\[rn]){1,80}[\w+/]"),
        ("a private key", rb"client-key-data[\"']?: *[\"']?[\w+/]{8}"),
        ("an AWS access key", rb"A[KS]IA[A-Z0-9]{16}\b"),
        ("a Google API key", rb"AIza[\w-]{35}(?![\w-])"),
        ("a Google access token", rb"ya29\.[\w-]{30}"),
        ("a Hugging Face token", rb"hf_[A-Za-z0-9]{30,60}\b"),
        ("a GitHub token", rb"gh[pousr]_[A-Za-z0-9]{30}"),
        ("a GitHub token", rb"github_pat_\w{30}"),
        ("a GitLab token", rb"glpat-[\w-]{20}"),
        ("an NGC key", rb"nvapi-[\w-]{30}"),
        ("a Docker Hub token", rb"dckr_pat_[\w-]{20}"),
        ("a PyPI token", rb"pypi-AgE[\w-]{30}"),
        ("an npm token", rb"npm_[A-Za-z0-9]{36}\b"),
        ("a Tencent Cloud key", rb"AKID[A-Za-z0-9]{32}\b"),
        ("a Weights & Biases key", rb"wandb[. ]login[( ]\s{0,40}(key ?= ?)?[\"']?[0-9a-f]{40}\b"),
        ("a Slack token", rb"xox[abprs]-[0-9][A-Za-z0-9-]{20}"),
        ("an API key", rb"sk-((proj|ant)-[\w-]{30}|[A-Za-z0-9]{30})"),
        ("a registry's password", rb'"auth": *"[A-Za-z0-9+/]{16,500}=*"'),
    )
]
_KUBECONFIG = re.compile(rb"kind[\"']?: *[\"']?Config\b")
_IN_ADDRESS = re.compile(rb"://[\w.%-]{0,100}:([\w.%+=!~-]{8,200})@")
_ASSIGNED = [
    re.compile(word + rb"[\"']?\]? {0,20}[:=] {0,20}[\"']?([a-z0-9+/_=.-]{16,400})(?![(\[\w])")
    for word in (b"key", b"token", b"secret", b"password")
]
# People choose passwords that look far from random, so only quotes or YAML tell one from a name in code.
_PASSWORD = re.compile(
    rb"""password["']?\]?\ {0,20}
    (?: [:=]\ {0,20}["'](?P<quoted>[^\s"'${}<>/]{8,100})["'] | :\ {1,20}(?P<bare>[\w!@#%^&*+-]{8,100})$ )""",
    re.VERBOSE | re.MULTILINE,
)
_PLACEHOLDER = re.compile(rb"x{12}|X{12}")
_UNBROKEN = re.compile(rb"[A-Za-z0-9]{12,}")


def is_named_like_a_credential(path: str) -> bool:
    return bool(_FILE_NAME.fullmatch(PurePosixPath(path).name))


def credentials_in(content: bytes) -> Iterator[tuple[int, str]]:
    """The offset and the kind of each."""
    for kind, shape in _SHAPES:
        for found in shape.finditer(content):
            if not _is_inside_a_word(content, found.start()) and not _PLACEHOLDER.search(found[0]):
                yield found.start(), kind
    if b"clusters" in content and b"users" in content and (config := _KUBECONFIG.search(content)):
        yield config.start(), "a kubeconfig"
    for found in _IN_ADDRESS.finditer(content):
        if _has_digits_and_letters(found[1]):
            yield found.start(), "a password in an address"
    lowered = content.lower()
    for found in _PASSWORD.finditer(lowered):
        if _has_digits_and_letters(found["quoted"] or found["bare"]):
            yield found.start(), "a password"
    for assignment in _ASSIGNED:
        for found in assignment.finditer(lowered):
            name = _name_before(content, found.start(1))
            if _looks_random(found[1]) and names_a_credential(name) and "public" not in name:
                yield found.start(), "a key or a password"


def _is_inside_a_word(content: bytes, at: int) -> bool:
    before = content[max(at - 2, 0) : at]
    return before[-1:].isalnum() and not before.startswith(b"\\")


def _has_digits_and_letters(value: bytes) -> bool:
    return bool(re.search(rb"\d", value) and re.search(rb"[A-Za-z]", value))


def _looks_random(value: bytes) -> bool:
    """Names in code have few digits, and change between digits and letters seldom."""
    return bool(_UNBROKEN.search(value)) and len(re.findall(rb"\d[a-z]|[a-z]\d", value)) >= 4


def _name_before(content: bytes, value_at: int) -> str:
    """In snake case."""
    left = content[max(value_at - 80, 0) : value_at].rstrip(b"\"'] :=")
    left = re.sub(rb"(?<=[a-z])(?=[A-Z])", b"_", left).lower()
    return left[len(left.rstrip(b"abcdefghijklmnopqrstuvwxyz0123456789_.-")) :].decode()
