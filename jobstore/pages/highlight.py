"""Source code as HTML. static/css/source.css colours it."""

from pathlib import PurePosixPath

from django.utils.html import format_html
from django.utils.safestring import SafeString, mark_safe
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import get_lexer_by_name

# Lexers are regular expressions run on users' text, so only well-worn ones run, and not on much.
MAX_CHARACTERS = 50_000
MAX_LINE_LENGTH = 1_000
_LEXERS = {
    ".py": "python",
    ".sh": "bash",
    ".bash": "bash",
    ".yaml": "yaml",
    ".yml": "yaml",
    ".json": "json",
    ".toml": "toml",
    ".ini": "ini",
    ".cfg": "ini",
}


def highlighted(text: str, filename: str) -> SafeString:
    """Escaped spans, to put inside a <pre>."""
    language = _LEXERS.get(PurePosixPath(filename).suffix.lower())
    if not language or len(text) > MAX_CHARACTERS or max(map(len, text.split("\n"))) > MAX_LINE_LENGTH:
        return format_html("{}", text)
    spans = highlight(text, get_lexer_by_name(language, stripnl=False), HtmlFormatter(nowrap=True))
    return format_html('<span class="highlight">{}</span>', mark_safe(spans))
