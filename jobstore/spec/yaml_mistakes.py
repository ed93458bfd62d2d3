"""Why a text is not YAML, in the words of the person who typed or pasted it."""

import re

from ruamel.yaml.error import MarkedYAMLError

from jobstore.spec.faults import Fault

CURLY_QUOTES = "“”„‘’‚«»"
ODD_SPACES = "\u00a0\u2000-\u200b\u202f\u205f\u2060\u3000\ufeff"

_CURLY = Fault("The value is in curly quotes, which YAML does not count as quotes.", 'Use straight ones: ".')
_ODD_SPACE = Fault(
    "The line has a non-breaking or invisible space, as text pasted from a web page often does.",
    "Replace it with an ordinary space.",
)
_TAB = Fault("The line has a tab where YAML allows only spaces.", "Replace it with spaces.")
_QUOTE_IT = "Put the whole value in quotes."

# By a phrase of the parser's own message; the first that matches wins.
_CAUSES = {
    "escape": Fault(
        "A backslash between double quotes starts an escape, and this one is not valid.",
        "Use single quotes, or double the backslash.",
    ),
    "quoted scalar": Fault("A quote opens here and is never closed.", "Add the closing quote."),
    "flow sequence": Fault(
        'A list that opens with "[" here lacks a comma or its "]".',
        "Add it, or quote a value that has brackets.",
    ),
    "flow mapping": Fault(
        'A mapping that opens with "{" here lacks a comma or its "}".',
        "Add it, or quote a value that has braces.",
    ),
    "flow node": Fault("A value is missing between brackets or braces.", "Add it, or close the bracket."),
    "simple key": Fault(
        'The line is not of the form "key: value".', "Add a colon and a space, or indent it."
    ),
    "mapping values are not allowed": Fault(
        'A ": " appears inside a value.',
        "Quote the value. If this is a key, check its indentation and the colon of the key above.",
    ),
    "block scalar": Fault(
        'The text after "|" or ">" is out of place.', "Start it on the next line, and indent each line alike."
    ),
    "cannot start any token": Fault('A value cannot start with "@", "%" or "`".', _QUOTE_IT),
    "alias": Fault('A value that starts with "*" refers to an anchor.', _QUOTE_IT),
    "anchor": Fault('A value that starts with "&" names an anchor.', _QUOTE_IT),
    "tag": Fault('A value that starts with "!" is a YAML tag.', _QUOTE_IT),
}
_OPENED_EARLIER = ("quoted scalar", "flow sequence", "flow mapping", "simple key")
_OUT_OF_PLACE = Fault(
    "The line does not fit with the lines above it.",
    "Indent it like its neighbours. If a value starts with a quote or a bracket, quote all of it.",
)


def pasted_punctuation(unquoted: str) -> Fault | None:
    """Punctuation that looks like YAML's own and would silently become part of a value."""
    if re.search(f"^-?[{ODD_SPACES}]|[{ODD_SPACES}]$|:[{ODD_SPACES}]|[{ODD_SPACES}]#", unquoted):
        return _ODD_SPACE
    if re.fullmatch(f"[{CURLY_QUOTES}](.*[{CURLY_QUOTES}]|[^{CURLY_QUOTES}]*)", unquoted, re.DOTALL):
        return _CURLY
    return None


def explain(error: MarkedYAMLError, text: str) -> tuple[Fault, int]:
    """The cause of a syntax error, and its line."""
    lines = text.split("\n")
    found = text.count("\n", 0, error.problem_mark.index)
    opened = text.count("\n", 0, (error.context_mark or error.problem_mark).index)
    if text.startswith("\t", error.problem_mark.index) or re.match(r" *\t", lines[found]):
        return _TAB, found + 1
    if lines[found].startswith("```"):
        return Fault("The line is a Markdown code fence.", "Remove it, and the one that ends it."), found + 1
    # A bad line is often noticed only at the next one.
    for index in range(max(found - 1, 0), found + 1):
        if re.search(f"(^|[:-]) *[{ODD_SPACES}]", lines[index]):
            return _ODD_SPACE, index + 1
    if re.search(f"(^|[:,\\[-]) *[{CURLY_QUOTES}]", lines[found]):
        return _CURLY, found + 1
    wording = f"{error.context} {error.problem}"
    for phrase, fault in _CAUSES.items():
        if phrase in wording:
            return fault, (opened if phrase in _OPENED_EARLIER else found) + 1
    return _OUT_OF_PLACE, found + 1
