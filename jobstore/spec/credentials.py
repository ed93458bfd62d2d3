"""Values that must not stay in a job's settings, told by their variable's name or by their shape."""

import json
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from jobstore.spec.faults import Fault, Invalid, KeyPath
from jobstore.spec.overlays import scripts_in, sections_in
from jobstore.spec.scalars import BOOLEAN_WORDS

# A shorter value, such as "admin", may stand elsewhere by chance.
MIN_TELLING_LENGTH = 8
BLANK = "<secret>"

# By the variable in which each one's own tools look for it.
_SHAPES = {
    "HF_TOKEN": r"hf_[A-Za-z0-9]{30,}",
    "AWS_ACCESS_KEY_ID": r"(?:AKIA|ASIA)[A-Z0-9]{16}\b",
    "GITHUB_TOKEN": r"gh[pousr]_[A-Za-z0-9]{30,}|github_pat_\w{30,}",
    "GITLAB_TOKEN": r"glpat-[\w-]{20,}",
    "NGC_API_KEY": r"nvapi-[\w-]{30,}",
    "API_KEY": r"sk-(?:proj-|ant-)[\w-]{30,}|sk-[A-Za-z0-9]{30,}",
    "SLACK_TOKEN": r"xox[abprs]-[A-Za-z0-9-]{20,}",
}
_SHAPE = re.compile(rf"(?<![A-Za-z0-9])(?:{'|'.join(f'(?P<{n}>{p})' for n, p in _SHAPES.items())})", re.ASCII)
_HOLDS_ONE = re.compile(r"://[^\s/:@]{0,200}:[^\s/@$]{1,500}@|-----BEGIN [A-Z ]{0,20}PRIVATE KEY")
_NAME = re.compile(
    r"(PASSWORD|PASSWD|PASSPHRASE|SECRET|APIKEY|ACCESS_KEY_ID|SECRET_?ID|(^|_)(TOKEN|CREDENTIALS?)"
    r"|(^|_)(API|ACCESS|SECRET|PRIVATE|AUTH|ACCOUNT|WANDB|OPENAI)_?KEY)$"
)
_TOKENIZERS_NAME = re.compile(
    r"(^|_)(PAD|[BE]O[DST]|UNK|SEP|CLS|MASK|STOP|START|END|IMAGE|SPECIAL|PER|MAX|MIN|NUM|NEW)_TOKEN$"
)
_WORD = r"""(?P<quote>["']?)(?P<value>[\w+/=.:@%!-]{8,})(?P=quote)(?![^\s;&|)"'])"""
_ASSIGNMENT = re.compile(r"(?<![\w$.{-])(?P<name>[A-Z][A-Z0-9_]{2,100})=" + _WORD)
_QUOTED_ASSIGNMENT = re.compile(r"(?<!\S)(?P<name>[A-Z][A-Z0-9_]{2,100})='(?P<value>[^'\n]{8,2000})'(?!\S)")
_OPTION = re.compile(r"(?<!\S)(?:--(?P<name>[A-Za-z][A-Za-z0-9_-]{2,100})[= ]|wandb login )" + _WORD)
_IN_ADDRESS = re.compile(r"://[^\s/:@]{0,200}:([\w.%+=~-]{8,500})@")
# In YAML, JSON or a shell, also as {name: …, value: …}.
_PAIR = re.compile(
    r"""(?<![\w.-])(?P<name>\w[\w.-]{2,100})["']?(?:[\s,]{1,200}["']?[Vv]alue["']?)?[ \t]*[:=][ \t]*"""
    r"""(?=(?P<value>"[^"\n]{1,2000}"|'[^'\n]{1,2000}'|[^\s"'|>{\[<$&*#][^\s"',}]{0,2000}))"""
)


def names_a_credential(name: str) -> bool:
    name = re.sub(r"[.-]", "_", name.upper())
    return bool(_NAME.search(name)) and not _TOKENIZERS_NAME.search(name)


def is_credential(name: str, value: str) -> bool:
    if _SHAPE.search(value) or _HOLDS_ONE.search(value):
        return True
    # A switch, a count, a token of a vocabulary, or where to find the credential.
    harmless = value.lower() in (*BOOLEAN_WORDS, "none", "null") or re.fullmatch(
        r"\s*|\d{1,3}|<.*>|\$\{?[A-Z_]+\}?|(~|\.{0,2})(/[a-z0-9_.-]+)+", value
    )
    return names_a_credential(name) and not harmless


def masked(message: str, values: Iterable[str]) -> str:
    for value in sorted(values, key=len, reverse=True):
        if len(value) >= MIN_TELLING_LENGTH:
            # Messages repeat no more than the start of a long value.
            message = message.replace(value, "***").replace(value[:60], "***")
    return _SHAPE.sub("***", message)


def blanked(text: str) -> str:
    """A file's text without what looks like a credential, even where no reader looks."""
    pieces, done = [], 0
    for found in _PAIR.finditer(text):
        name, value = found["name"], found["value"].strip("\"'")
        if found.start() >= done and names_a_credential(name) and is_credential(name, value):
            pieces += [text[done : found.end()], found["value"].replace(value, BLANK)]
            done = found.end("value")
    return _SHAPE.sub(BLANK, "".join(pieces) + text[done:])


def move_credentials(data: dict[str, Any], known: Mapping[str, str]) -> tuple[dict[str, str], list[Fault]]:
    """Takes them out of a valid spec's `data`. Returns them after the `known`, and a warning for each."""
    secrets, moved = dict(known), dict[tuple[KeyPath, str], None]()
    envs = {path: section["env"] for path, section in sections_in(data) if "env" in section}

    def move_where(must_move: Callable[[str, str], bool]) -> None:
        for path, env in envs.items():
            for name in [name for name, value in env.items() if must_move(name, value)]:
                if path and secrets.get(name, env[name]) != env[name]:
                    message = "This holds another credential than the variable of the same name elsewhere."
                    raise Invalid([Fault(message, "Give each its own name.", (*path, "env", name))])
                secrets[name], moved[(*path, "env", name), name] = env.pop(name), None

    for env in envs.values():
        for name in [name for name, value in env.items() if value == BLANK]:  # a copy kept with the code
            data["secrets"] = [*data.get("secrets", ()), name]
            del env[name]
    move_where(is_credential)
    telling = [value for value in secrets.values() if len(value) >= MIN_TELLING_LENGTH]
    move_where(lambda _, text: any(value in text for value in telling))

    variables = [name for env in envs.values() for name in env]
    for path, section, key in scripts_in(data):
        script = section[key]
        for name, value in _in_script(script):
            if value not in secrets.values():
                while name in (*secrets, *variables, *data.get("secrets", ())):
                    name += "_2"
                secrets[name] = value
        for name, value in sorted(secrets.items(), key=lambda item: -len(item[1])):
            if len(value) >= MIN_TELLING_LENGTH and value in script:
                script, moved[path, name] = _by_variable(script, value, name), None
        section[key] = script

    data["secrets"] = [*data.get("secrets", ()), *secrets]
    if paths := _immovable(data):
        message = "This holds a credential, which everyone in the project could read."
        cure = "Make it an environment variable, which moves to the project's secrets."
        raise Invalid(Fault(message, cure, path) for path in paths)
    return secrets, [
        Fault(f"This holds a credential, which moves to the project's secret {name} at launch.", None, path)
        for path, name in moved
    ]


def _in_script(script: str) -> list[tuple[str, str]]:
    assignments = (*_ASSIGNMENT.finditer(script), *_QUOTED_ASSIGNMENT.finditer(script))
    pairs = [pair for found in assignments if is_credential(*(pair := (found["name"], found["value"])))]
    pairs += [(str(found.lastgroup), found[0]) for found in _SHAPE.finditer(script)]
    for found in _OPTION.finditer(script):
        name = (found["name"] or "WANDB_API_KEY").upper().replace("-", "_")
        pairs += [(name, found["value"])] if _is_secret_argument(name, found["value"]) else []
    return [*pairs, *(("URL_PASSWORD", password) for password in _IN_ADDRESS.findall(script))][:100]


def _is_secret_argument(name: str, value: object) -> bool:
    """A program's arguments have all sorts of tokens, so here the value must look made up too."""
    if not isinstance(value, str) or not (re.search(r"\d", value) and re.fullmatch(r"\S{12,}", value)):
        return False
    return names_a_credential(name) and is_credential(name, value)


def _immovable(data: dict[str, Any]) -> list[KeyPath]:
    paths: list[KeyPath] = [
        (key,) for key, value in data.items() if _SHAPE.search(json.dumps(value).replace("\\n", " "))
    ]
    for path, section in sections_in(data):
        for name, written in section.get("parameters", {}).items():
            if _is_secret_argument(name, written.get("default") if isinstance(written, dict) else written):
                paths.append((*path, "parameters", name))
    return paths


def _by_variable(script: str, value: str, name: str) -> str:
    """Between single quotes the shell expands nothing, so those are closed around the variable."""
    spelling = {"": f'"${{{name}}}"', '"': f"${{{name}}}", "'": f"'\"${{{name}}}\"'"}
    written, quote, at = [], "", 0
    while at < len(script):
        piece = script[at]
        if script.startswith(value, at):
            written.append(spelling[quote.strip("#")])
            at += len(value)
            continue
        if quote == "#":  # a comment, in which an apostrophe opens nothing
            quote = "" if piece == "\n" else quote
        elif piece == "\\" and quote != "'" and not script.startswith(value, at + 1):
            piece = script[at : at + 2]
        elif piece in "'\"" or (piece == "#" and not script[at - 1 : at].strip()):
            quote = "" if quote == piece else quote or piece
        written.append(piece)
        at += len(piece)
    return "".join(written)
