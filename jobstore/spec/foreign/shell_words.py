"""Shell text to words and operators, in one pass. Nothing is expanded or run here."""

import re
from dataclasses import dataclass, field

MAX_NESTING = 20

_OPERATOR = re.compile(r"&>>?|\d?(?:<<<|<<-|<<|>>|>&|<&|>\||[<>])|;;&?|;&|&&|\|\||\|&|[;&|()\n]")
# Guides leave these unquoted, where a shell would see two redirections.
_PLACEHOLDER = re.compile(r"<[^\W\d_](?:[\w .,:/@-]{0,78}[\w.])?>")
_PLAIN = re.compile(r"""[^\s\\'"`$;&|()<>{}“”‘’]+""")
_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*|[0-9@*#?$!-]")
_BRACED = re.compile(r"([A-Za-z_][A-Za-z0-9_]*|[0-9]+|[@*#])(?:\[([@*]|\d{1,4})\])?(:?[-=+?]|(?=\}))")
_ANSI_STRING = re.compile(r"\$'((?:[^'\\]|\\.)*)'", re.DOTALL)
_BACKTICKS = re.compile(r"`(?:[^`\\]|\\.)*`", re.DOTALL)
_ESCAPES = {"n": "\n", "t": "\t", "\\": "\\", "'": "'", '"': '"'}
_STRAIGHT = str.maketrans("“”‘’", "\"\"''")


class ShellError(Exception):
    def __init__(self, message: str, cure: str, line: int) -> None:
        super().__init__(message)
        self.message, self.cure, self.line = message, cure, line


@dataclass(frozen=True)
class Literal:
    text: str
    quoted: bool


@dataclass(frozen=True)
class Variable:
    name: str
    quoted: bool
    index: str = ""
    operator: str = ""  # as in ${NAME:-operand}
    operand: tuple["Part", ...] = ()


@dataclass(frozen=True)
class Computed:
    """What a shell would work out: $(commands), `commands`, $((sums)) or ${NAME%pattern}."""

    source: str
    quoted: bool
    tokens: tuple["Token", ...] = ()


Part = Literal | Variable | Computed


@dataclass
class Token:
    line: int
    operator: str = ""
    parts: list[Part] = field(default_factory=list)  # of a word; after <<, of the here-document

    @property
    def keyword(self) -> str:
        """The operator, or the word if nothing in it is quoted or expanded."""
        if self.operator:
            return self.operator
        texts = [part.text for part in self.parts if isinstance(part, Literal) and not part.quoted]
        return "".join(texts) if len(texts) == len(self.parts) else ""


class _CurlyQuote(Exception):
    """One stands where only a straight one makes sense."""


def tokens_of(text: str, line: int = 1) -> list[Token]:
    try:
        return _Scanner(text, line, 0).tokens()
    except _CurlyQuote:
        return _Scanner(text.translate(_STRAIGHT), line, 0).tokens()


class _Scanner:
    def __init__(self, text: str, line: int, depth: int) -> None:
        self.text, self.at, self.depth = text, 0, depth
        self._line, self._counted = line, 0

    @property
    def line(self) -> int:
        self._line += self.text.count("\n", self._counted, self.at)
        self._counted = self.at
        return self._line

    def _take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if found := pattern.match(self.text, self.at):
            self.at = found.end()
        return found

    def _skip(self, start: str) -> bool:
        if found := self.text.startswith(start, self.at):
            self.at += len(start)
        return found

    def _rest_of_line(self) -> str:
        end = self.text.find("\n", self.at)
        start, self.at = self.at, len(self.text) if end < 0 else end
        return self.text[start : self.at]

    def tokens(self, *, in_parentheses: bool = False) -> list[Token]:
        tokens: list[Token] = []
        documents: list[tuple[Token, list[Part]]] = []
        line, opened = self.line, 0
        while self.at < len(self.text):
            token, character = Token(self.line), self.text[self.at]
            if self._skip("\\\n") or (character != "\n" and character.isspace() and self._skip(character)):
                continue
            if character == "#":
                self._rest_of_line()
                continue
            if not _PLACEHOLDER.match(self.text, self.at) and (found := self._take(_OPERATOR)):
                token.operator = found[0]
                opened += {"(": 1, ")": -1}.get(found[0], 0)
                if in_parentheses and opened < 0:
                    return tokens
                if found[0] == "\n":
                    for opener, delimiter in documents:
                        opener.parts = self._here_document(delimiter, tabs=opener.operator == "<<-")
                    documents = []
            else:
                token.parts = self._parts("")
                if tokens and tokens[-1].operator in ("<<", "<<-"):
                    documents.append((tokens[-1], token.parts))
            tokens.append(token)
        if in_parentheses:
            raise _unclosed("$(", line)
        return tokens

    def _here_document(self, delimiter: list[Part], *, tabs: bool) -> list[Part]:
        literals = [part for part in delimiter if isinstance(part, Literal)]
        end, line, body = "".join(part.text for part in literals), self.line, []
        while self.at < len(self.text):
            text = self._rest_of_line().lstrip("\t" if tabs else "")
            self._skip("\n")
            if text.rstrip() == end:
                break
            body.append(f"{text}\n")
        if any(part.quoted for part in literals):
            return [Literal("".join(body), True)]
        return _Scanner("".join(body), line, self.depth + 1)._parts("<<", quoted=True)

    def _parts(self, closer: str, *, quoted: bool = False) -> list[Part]:
        """Up to `closer`: a quote, a brace, << for the end of the text, or nothing for the end of a word."""
        line, parts = self.line, list[Part]()
        self.depth += 1
        if self.depth > MAX_NESTING:
            raise ShellError(
                f"The script is nested more than {MAX_NESTING} levels deep.", "Flatten it.", line
            )
        while closer in ("", "<<") or not self._skip(closer):
            character = self.text[self.at : self.at + 1]
            if found := self._take(_PLAIN) or self._take(_PLACEHOLDER):
                parts.append(Literal(found[0], quoted or character == "<"))
            elif not character and closer not in ("", "<<"):
                raise _unclosed("${" if closer == "}" else closer, line)
            elif not character or (not closer and (character.isspace() or character in ";&|()<>")):
                break
            elif character in "$`":
                parts.append(self._expansion(quoted))
            elif character == "\\":
                following = self.text[self.at + 1 : self.at + 2]
                self.at += 1 + len(following)
                escapes = not quoted or following in ("$", "`", "\\", closer) or following + closer == '"}'
                if following != "\n":
                    parts.append(Literal(following if escapes else f"\\{following}", True))
            elif closer != "<<" and self._skip('"'):
                parts += [Literal("", True), *self._parts('"', quoted=True)]
            elif not quoted and self._skip("'"):
                if (end := self.text.find("'", self.at)) < 0:
                    raise _unclosed("'", self.line)
                parts.append(Literal(self.text[self.at : end], True))
                self.at = end + 1
            elif not quoted and ord(character) in _STRAIGHT:
                raise _CurlyQuote
            else:
                self.at += 1
                parts.append(Literal(character, quoted))
        self.depth -= 1
        return parts

    def _expansion(self, quoted: bool) -> Part:
        start = self.at
        if self.text[start] == "`":
            line = self.line
            if not (found := self._take(_BACKTICKS)):
                raise _unclosed("`", line)
            return Computed(found[0], quoted, self._between_backticks(found[0][1:-1], line, quoted))
        if not quoted and self.text.startswith("$'", start):
            if not (found := self._take(_ANSI_STRING)):
                raise _unclosed("'", self.line)
            if set(re.findall(r"\\(.)", found[1], re.DOTALL)) - _ESCAPES.keys():
                return Computed(found[0], True)
            return Literal(re.sub(r"\\(.)", lambda escape: _ESCAPES[escape[1]], found[1]), True)
        if self._skip("$("):
            tokens = self.tokens(in_parentheses=True)
            return Computed(self.text[start : self.at], quoted, tuple(tokens))
        if self._skip("${"):
            found = self._take(_BRACED)
            operand = self._parts("}", quoted=quoted)
            if found:
                return Variable(found[1], quoted, found[2] or "", found[3], tuple(operand))
            return Computed(self.text[start : self.at], quoted)
        self.at += 1
        if found := self._take(_NAME):
            return Variable(found[0], quoted)
        return Literal("" if not quoted and self.text.startswith('"', self.at) else "$", quoted)

    def _between_backticks(self, text: str, line: int, quoted: bool) -> tuple[Token, ...]:
        commands = re.sub(r'\\([$`\\"])' if quoted else r"\\([$`\\])", r"\1", text)
        try:
            return tuple(_Scanner(commands, line, self.depth).tokens())
        except (ShellError, _CurlyQuote):  # a shell too minds these only if it comes to run them
            return ()


def _unclosed(opener: str, line: int) -> ShellError:
    return ShellError(f"The {opener} on this line is never closed.", "Close it, or remove it.", line)
