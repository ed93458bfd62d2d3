"""Words and operators to a tree of commands. It forgives what only a shell would mind."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from jobstore.spec.foreign.shell_words import MAX_NESTING, Literal, Part, ShellError, Token

_SEPARATORS = ("\n", ";", "&")
_CASE_ENDS = (";;", ";&", ";;&", "esac")
_LONGEST_SUM = 50  # tokens


@dataclass
class Simple:
    line: int
    words: list[Token] = field(default_factory=list)
    arrays: dict[int, list[Token]] = field(default_factory=dict)  # NAME=(…), by the index of its first word
    stdin: list[Part] | None = None


@dataclass
class Pipeline:
    commands: list["Node"]
    after: str  # &&, || or nothing


@dataclass
class Group:
    body: list[Pipeline]


@dataclass
class If:
    condition: list[Pipeline]
    then: list[Pipeline]
    otherwise: list[Pipeline]


@dataclass
class Case:
    subject: Token
    arms: list[tuple[list[Token], list[Pipeline]]]


@dataclass
class Loop:
    line: int
    body: list[Pipeline]
    variable: str = ""
    values: list[Token] = field(default_factory=list)
    condition: list[Pipeline] | None = None  # of a while


@dataclass
class Function:
    name: str
    body: "Node"


Node = Simple | Group | If | Case | Loop | Function


def parse(tokens: Sequence[Token]) -> list[Pipeline]:
    return _Parser(tokens).block()


class _Parser:
    def __init__(self, tokens: Sequence[Token]) -> None:
        self.left, self.depth = list(reversed(tokens)), 0

    def _next_is(self, *keywords: str) -> bool:
        return bool(self.left) and self.left[-1].keyword in keywords

    def _accept(self, *keywords: str) -> str:
        return self.left.pop().keyword if self._next_is(*keywords) else ""

    def _until(self, *keywords: str) -> list[Token]:
        """The words before one of `keywords`, which is taken too."""
        tokens = []
        while self.left and not self._accept(*keywords):
            tokens.append(self.left.pop())
        return [token for token in tokens if not token.operator]

    def block(self, *ends: str) -> list[Pipeline]:
        pipelines, after = [], ""
        while self.left and not self._next_is(*ends):
            if joint := self._accept(*_SEPARATORS, "&&", "||"):
                after = after if joint in _SEPARATORS else joint
                continue
            commands = [self._command()]
            while self._accept("|", "|&"):
                while self._accept("\n"):
                    continue
                commands += [self._command()] if self.left else []
            pipelines.append(Pipeline(commands, after))
            after = ""
        return pipelines

    def _closed_block(self, *ends: str) -> list[Pipeline]:
        body = self.block(*ends)
        self._accept(*ends)
        return body

    def _command(self) -> Node:
        self.depth += 1
        if self.depth > 3 * MAX_NESTING:
            raise ShellError("The script is nested too deeply.", "Flatten it.", self.left[-1].line)
        node = self._compound() or self._simple()
        self.depth -= 1
        return node

    def _compound(self) -> Node | None:
        line = self.left[-1].line
        if arithmetic := self._arithmetic():
            return arithmetic
        if opener := self._accept("{", "("):
            return Group(self._closed_block("}" if opener == "{" else ")"))
        if self._accept("if", "elif"):
            condition, then = self._closed_block("then"), self.block("elif", "else", "fi")
            if self._next_is("elif"):
                return If(condition, then, [Pipeline([self._command()], "")])
            self._accept("else")
            return If(condition, then, self._closed_block("fi"))
        if opener := self._accept("while", "until"):
            condition = self._closed_block("do")
            return Loop(line, self._closed_block("done"), condition=condition if opener == "while" else None)
        if self._accept("for"):
            counts = self._next_is("(")
            name, *rest = self._until("do") or [Token(line)]
            first = name.parts[0].text if name.parts and isinstance(name.parts[0], Literal) else ""
            return Loop(line, self._closed_block("done"), first.partition("=")[0], [] if counts else rest[1:])
        if self._accept("case"):
            case = Case([*self._until("in"), Token(line)][0], [])
            while self.left and not self._accept("esac"):
                if not self._accept("\n", *_CASE_ENDS):
                    case.arms.append((self._until(")"), self.block(*_CASE_ENDS)))
            return case
        return self._function()

    def _arithmetic(self) -> Simple | None:
        """((…)), as the `let` that it equals."""
        if [token.operator for token in self.left[-2:]] != ["(", "("]:
            return None
        ahead, opened = self.left[: -_LONGEST_SUM - 1 : -1], 0
        for index, token in enumerate(ahead):
            opened += {"(": 1, ")": -1}.get(token.operator, 0)
            if index and opened == 1:
                if [each.operator for each in ahead[index + 1 : index + 2]] != [")"]:
                    return None
                del self.left[-index - 2 :]
                parts = [
                    part for each in ahead[2:index] for part in each.parts or [Literal(each.operator, True)]
                ]
                line = ahead[0].line
                return Simple(line, [Token(line, parts=[Literal("let", False)]), Token(line, parts=parts)])
            if token.operator in _SEPARATORS:
                break
        return None

    def _function(self) -> Function | None:
        declared = len(self.left) > 2 and self._accept("function")
        first, *parentheses = [token.keyword for token in reversed(self.left[-3:])]
        if not declared and (parentheses != ["(", ")"] or not first or first.endswith("=")):
            return None
        self.left.pop()
        if parentheses == ["(", ")"]:
            del self.left[-2:]
        while self._accept("\n"):
            continue
        return Function(first, self._command() if self.left else Group([]))

    def _simple(self) -> Simple:
        command, start = Simple(self.left[-1].line), len(self.left)
        in_test = False  # between [[ and ]], operators are words
        while self.left:
            token = self.left[-1]
            in_test = token.keyword == "[[" or (in_test and token.keyword not in ("]]", "\n"))
            if not token.operator:
                command.words.append(self.left.pop())
            elif in_test:
                command.words.append(Token(token.line, parts=[Literal(self.left.pop().operator, True)]))
            elif token.operator == "(" and command.words and command.words[-1].keyword.endswith("="):
                command.arrays[len(command.words) - 1] = self._until(")")
            elif "<" in token.operator or ">" in token.operator:
                self.left.pop()
                target = self.left.pop().parts if self.left and not self.left[-1].operator else []
                if token.operator.startswith("<<"):
                    command.stdin = [*target, Literal("\n", True)] if token.operator == "<<<" else token.parts
            else:
                if len(self.left) == start:  # a stray operator
                    self.left.pop()
                break
        return command
