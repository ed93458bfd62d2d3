"""The commands that a script would give, found by reading it. No program is ever started."""

import operator
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import partial

from jobstore.spec.foreign.shell_syntax import Case, Function, Group, If, Loop, Node, Pipeline, Simple, parse
from jobstore.spec.foreign.shell_values import HOLE, NEVER_RUN, STEP, Hole, Values
from jobstore.spec.foreign.shell_words import Computed, Literal, Part, ShellError, Token, Variable, tokens_of

MAX_DEPTH = 40
SUBSTITUTION_DEPTH = 10  # reading one takes as much of the stack as this many blocks
_ASSIGNMENT = re.compile(r"([A-Za-z_][A-Za-z0-9_]*)(\+?)=")
_DECLARATIONS = ("export", "local", "declare", "readonly", "typeset")
_SHELL = re.compile(r"(/usr)?(/bin/)?(ba|z)?sh")
_COMPARISONS = {f"-{name}": getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")}

Verdict = bool | None  # None if only running the script would tell


@dataclass(frozen=True)
class Word:
    text: str  # may hold holes
    line: int


@dataclass(frozen=True)
class Command:
    words: list[Word]
    loop: int | None  # the line of a loop around it
    joined: list[int]  # lines of flags that followed it without a backslash


class Script:
    """`wanted` picks the commands to keep. With `everywhere`, every branch and function is read."""

    def __init__(
        self, supplied: Mapping[str, str], wanted: Callable[[list[str]], bool], *, everywhere: bool = False
    ) -> None:
        self.values = Values(supplied, self._output_of)
        self.commands: list[Command] = []
        self.assumed_empty: dict[Hole, int] = {}  # by a condition, on this line
        self.sourced: list[int] = []
        self._wanted, self._everywhere = wanted, everywhere
        self._functions: dict[str, Node] = {}
        self._loop: int | None = None
        self._unended: Command | None = None
        self._depth = 0

    def read(self, text: str, line: int | None = None) -> "Script":
        """`line` is that of the command which gives `text` to a shell."""
        self.values.spend(len(text) * (10 if line else 1))
        self._block(parse(tokens_of(text, line or 1)))
        return self

    def _block(self, pipelines: Iterable[Pipeline]) -> Verdict:
        verdict: Verdict = True
        for pipeline in pipelines:
            if not pipeline.after:
                verdict = self._pipeline(pipeline)
            elif verdict is not None:
                verdict = self._pipeline(pipeline) if verdict == (pipeline.after == "&&") else verdict
            elif pipeline.after == "&&":  # a step of the script, which is meant to succeed
                verdict = False if self._pipeline(pipeline) is False else None
            else:
                self._either([[pipeline.commands[0]], []])
        return verdict

    def _pipeline(self, pipeline: Pipeline) -> Verdict:
        *first, last = pipeline.commands
        to_a_shell = isinstance(last, Simple) and last.words and _SHELL.fullmatch(last.words[0].keyword)
        if to_a_shell and len(first) == 1 and (text := self._printed(first[0])) is not None:
            self._nested(partial(self.read, text, self.values.line))
            return None
        verdicts = [self._node(command) for command in pipeline.commands]
        return None if first else verdicts[0]

    def _nested(self, read: Callable[[], object], levels: int = 1) -> None:
        self._depth += levels
        self.values.spend(STEP)
        if self._depth > MAX_DEPTH:
            raise ShellError("The script is nested too deeply.", "Flatten it.", self.values.line)
        read()
        self._depth -= levels

    def _node(self, node: Node) -> Verdict:
        if isinstance(node, Simple):
            return self._simple(node)
        self._nested(partial(self._compound, node))
        return None

    def _compound(self, node: Node) -> None:
        if isinstance(node, Group):
            self._block(node.body)
        elif isinstance(node, If):
            if (verdict := self._block(node.condition)) is None:
                self._either([[Group(node.then)], [Group(node.otherwise)]])
            else:
                self._block(node.then if verdict else node.otherwise)
        elif isinstance(node, Case):
            self._case(node)
        elif isinstance(node, Loop):
            self._repeat(node)
        elif isinstance(node, Function):
            self._functions[node.name] = node.body
            if self._everywhere:
                self._node(node.body)

    def _either(self, branches: Sequence[Sequence[Node]], why: str = "depends on a condition") -> None:
        """Reads them all. A variable on which they differ is a hole."""
        before, outcomes = self.values.variables, []
        for branch in branches:
            self.values.spend(STEP + 4 * len(before))
            self.values.variables = dict(before)
            for node in branch:
                self._node(node)
            outcomes.append(self.values.variables)
        self.values.variables = dict(before)
        for name in dict.fromkeys(name for outcome in outcomes for name in outcome):
            self.values.spend(len(outcomes))
            if all(outcome.get(name) == outcomes[0].get(name) for outcome in outcomes):
                self.values.variables[name] = outcomes[0][name]
            else:
                self.values.forget(name, why)

    def _case(self, case: Case) -> None:
        subject = self.values.text(case.subject.parts)
        if HOLE.search(subject) or len(subject) > 200 or self._everywhere:
            self._either([*([Group(body)] for _, body in case.arms), []])
            return
        for patterns, body in case.arms:
            if any(self._matches(subject, pattern.parts) for pattern in patterns):
                self._block(body)
                return

    def _matches(self, text: str, parts: Sequence[Part]) -> bool:
        pattern = self.values.text(parts)
        if any(part.quoted for part in parts) and not any(
            isinstance(part, Literal) and not part.quoted and "*" in part.text for part in parts
        ):
            return text == pattern
        self.values.spend(STEP * STEP + STEP * len(pattern) + len(text) * len(pattern))
        return fnmatchcase(text, pattern) if len(pattern) < 200 else text == pattern

    def _repeat(self, loop: Loop) -> None:
        """The body is read once, with the loop's variable as a hole."""
        values = [value for word in loop.values for value in self.values.fields(word.parts)]
        if loop.condition and self._block(loop.condition) is False:
            return
        if len(values) == 1 and not re.search(r"[{*?]", values[0]) and not HOLE.search(values[0]):
            self.values.assign(loop.variable, values)
            self._block(loop.body)
            return
        if loop.variable:
            listed = self.values.written(" ".join(values)[:60])
            self.values.forget(loop.variable, f"changes in a loop{f' ({listed})' if listed else ''}")
        outer, self._loop = self._loop, loop.line
        self._either([[Group(loop.body)], []], "is set in a loop")
        self._loop = outer

    def _simple(self, command: Simple) -> Verdict:
        self.values.line = command.line
        self.values.spend(STEP * (1 + len(command.words)))
        tokens = command.words
        declares = bool(tokens) and tokens[0].keyword in _DECLARATIONS
        assignments = []
        for index, token in enumerate(tokens):
            first = token.parts[0] if token.parts else None
            if isinstance(first, Literal) and not first.quoted and (found := _ASSIGNMENT.match(first.text)):
                value = [Literal(first.text[found.end() :], False), *token.parts[1:]]
                assignments.append(
                    partial(self._assign, found[1], found[2], value, command.arrays.get(index))
                )
            elif not declares:  # assignments before a command are not seen by its own words
                return self._call(tokens[index:], command)
        for assign in assignments:
            assign()
        return True

    def _assign(self, name: str, adds: str, value: list[Part], array: list[Token] | None) -> None:
        before = self.values.variables.get(name, []) if adds else []
        if array is None:
            self.values.assign(name, ["".join(before[:1]) + self.values.text(value), *before[1:]])
        else:
            self.values.assign(name, before + [word.text for word in self._words(array)])

    def _words(self, tokens: Iterable[Token]) -> list[Word]:
        return [Word(text, token.line) for token in tokens for text in self.values.fields(token.parts)]

    def _call(self, tokens: list[Token], command: Simple) -> Verdict:
        if tokens[0].keyword in ("[", "[[", "test"):
            return self._test([token for token in tokens[1:] if token.keyword not in ("]", "]]")])
        words = self._words(tokens)
        name, *arguments = [word.text for word in words] or [":"]
        earlier, self._unended = self._unended, None
        if earlier and re.match("--?[a-z]", name):
            earlier.words.extend(words)
            earlier.joined.append(command.line)
            self._unended = earlier
        elif name in self._functions and not self._everywhere:
            outer, self.values.arguments = self.values.arguments, arguments
            self._node(self._functions[name])
            self.values.arguments = outer
        elif name == "eval":
            self._nested(partial(self.read, " ".join(arguments), command.line))
        elif _SHELL.fullmatch(name) and arguments[:1] == ["-c"]:
            self._nested(partial(self.read, "".join(arguments[1:2]), command.line))
        elif name == "read" and arguments:
            self._read_into(arguments, command.stdin)
        elif name == "let":
            for argument in arguments:
                self.values.calculate(argument)
        elif name == "printf" and arguments[:1] == ["-v"] and arguments[1:]:
            self.values.forget(arguments[1], NEVER_RUN)
        elif name == "shift":
            self._shift(int(arguments[0]) if arguments and re.fullmatch(r"[0-9]", arguments[0]) else 1)
        elif name == "unset":
            self.values.variables.update({each: [""] for each in arguments})
        elif name in ("source", "."):
            self.sourced.append(command.line)
        elif name not in ("echo", "printf", ":") and self._wanted([name, *arguments]):
            self.commands.append(Command(words, self._loop, []))
            self._unended = self.commands[-1]
        return (
            None
            if self._everywhere
            else {"true": True, ":": True, "false": False, "getopts": False}.get(name)
        )

    def _shift(self, count: int) -> None:
        if self.values.arguments is not None:
            self.values.arguments = self.values.arguments[count:]
        else:
            self.values.shifted += count

    def _read_into(self, arguments: list[str], stdin: list[Part] | None) -> None:
        if stdin is None or "" not in arguments:  # all of it is read only with -d ''
            self.values.forget(arguments[-1], "is read when the script runs")
            return
        text = self.values.text(stdin).strip(" \t\n")
        if not any(re.fullmatch("-[a-z]?r[a-z]?", argument) for argument in arguments):
            text = re.sub(r"\\(?:\n|(.))", r"\1", text)
        self.values.assign(arguments[-1], [text])

    def _test(self, tokens: list[Token]) -> Verdict:
        words = [self.values.text(token.parts) for token in tokens]
        holes = self.values.holes_in("".join(words))
        if self._everywhere or not all(hole.unset for hole in holes):
            return None
        negated = words[:1] == ["!"]
        match [HOLE.sub("", word) for word in words[negated:]]:
            case ["-z" | "-n" as test, text]:
                return (bool(text) == (test == "-n")) != negated
            case [text]:
                return bool(text) != negated
            case [left, "=" | "==" | "!=" as test, _]:
                verdict = self._matches(left, tokens[-1].parts) == (test != "!=")
            case [left, test, right] if test in _COMPARISONS and all(
                re.fullmatch(r"-?[0-9]{1,18}", side) for side in (left, right)
            ):
                verdict = _COMPARISONS[test](int(left), int(right))
            case _:
                return None
        self.assumed_empty |= dict.fromkeys(holes, self.values.line)
        return verdict != negated

    def _output_of(self, computed: Computed) -> str | None:
        self.values.spend(STEP * len(computed.tokens))
        match block := parse(computed.tokens):
            case [Pipeline([command])] if (text := self._printed(command)) is not None:
                return text.rstrip("\n")
        if self._wanted(list(map(self._plainly, computed.tokens))):  # as in id=$(submit …)
            self._nested(partial(self._block, block), SUBSTITUTION_DEPTH)
        return None

    def _plainly(self, token: Token) -> str:
        """A word's text, as far as it can be had without expanding anything."""
        match [part for part in token.parts if part != Literal("", True)]:
            case [Variable(name, operator="")]:
                return "".join(self.values.variables.get(name, ())[:1])[:200]
        return token.keyword

    def _printed(self, command: Node) -> str | None:
        """By a plain `echo`, or by `cat` of a here-document."""
        if not isinstance(command, Simple) or not command.words:
            return None
        self.values.line = command.line
        name, rest = command.words[0].keyword, command.words[1:]
        if name == "cat" and not rest and command.stdin is not None:
            return self.values.text(command.stdin)
        if name == "echo" and not (rest and rest[0].keyword.startswith("-")):
            return " ".join(word.text for word in self._words(rest))
        return None
