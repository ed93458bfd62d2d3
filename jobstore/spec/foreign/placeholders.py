"""What a published file leaves for its user to fill in: `<bucket name>`, or `$BUCKET` for envsubst."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

# Not `< in > out`, `<in>out`, `<<EOF`, `List<int>` or `<|eos|>`.
_ANGLED = r"(?<![<\\])(?<![^\W_])<(?P<words>[^\W\d_](?:[\w .,:/'@-]{0,78}[\w.])?)>(?![^\W_])"
_DOLLAR = (
    r"(?<![$\\])\$(?:(?P<bare>[A-Za-z_][A-Za-z0-9_]*)"
    r"|\{(?P<braced>[A-Za-z_][A-Za-z0-9_]*)(?::?-(?P<default>[^${}\n]{0,200}))?\})"
)
_GAP = re.compile(f"{_ANGLED}|{_DOLLAR}")
# Where a quote comes first, a # may be inside it.
_COMMENT = re.compile(r"""^(?:[^\n#"'`]*[ \t])?(#.*)""", re.MULTILINE)
_CLOSING_TAG = re.compile(r"</(\w+)>")
_TOKENIZERS_OWN = re.compile(
    r"s|unk|pad|mask|cls|sep|[be]o[dst]|think|br|endoftext|(start|end|begin)_of_\w+|(extra_id_|unused)\d+"
    r"|fim_\w+|im_(start|end)",
    re.IGNORECASE,
)
# In a prompt these stand for an attachment. Alone, they are there to be replaced.
_ATTACHMENT = re.compile(r"image|img|video|audio")


@dataclass(frozen=True)
class Gap:
    written: str
    name: str

    @property
    def message(self) -> str:
        return f"{self.written} is {'not set' if self.written.startswith('$') else 'a placeholder'}."

    @property
    def cure(self) -> str:
        name = re.sub(r"\W+", "_", self.name)
        return f"Supply it with --var {name}=VALUE. If it is meant as it stands, give it as its own value."


def is_one_gap(text: str) -> bool:
    """Strict, since it is asked of passwords, which may well start with a dollar sign."""
    found = _GAP.fullmatch(text.strip())
    return bool(found and (found["bare"] or "A").isupper() and fill(text, {})[1])


def fill(text: str, variables: Mapping[str, str], *, script: bool = False) -> tuple[str, list[Gap]]:
    """The text with `variables` in it, and the gaps that remain. A script expands other `$NAME`s itself."""
    by_words = {folded(name): value for name, value in variables.items()}
    tags = set(_CLOSING_TAG.findall(text))
    gaps: list[Gap] = []

    def replacement(found: re.Match[str]) -> str:
        if words := found["words"]:
            if (value := variables.get(words, by_words.get(folded(words)))) is not None:
                return value
            in_prompt = _ATTACHMENT.fullmatch(words) and re.match(r"\s+\w|\\n", text[found.end() :])
            if not (words.split()[0] in tags or _TOKENIZERS_OWN.fullmatch(words) or in_prompt):
                gaps.append(Gap(found[0], words))
        elif (name := found["bare"] or found["braced"]) in variables:
            return variables[name]
        elif not script:
            if found["default"] is not None:
                return found["default"]
            gaps.append(Gap(found[0], name))
        return found[0]

    filled = _GAP.sub(replacement, text)
    if script and gaps:
        commands = _COMMENT.sub(lambda line: line[0].removesuffix(line[1]), text)
        outside_comments = {found[0] for found in _GAP.finditer(commands)}
        gaps = [gap for gap in gaps if gap.written in outside_comments]
    return filled, list(dict.fromkeys(gaps))


def for_envsubst(text: str) -> list[Gap]:
    """Each `$NAME` in capitals, in a text that no shell will expand."""
    named = ((found[0], found["bare"] or found["braced"]) for found in _GAP.finditer(text))
    return [Gap(written, name) for written, name in dict.fromkeys(named) if name and name.isupper()]


def folded(name: str) -> str:
    """So that `--var BUCKET_NAME=…` fills `<bucket name>`."""
    return re.sub(r"[\W_]+", "_", name).strip("_").casefold()
