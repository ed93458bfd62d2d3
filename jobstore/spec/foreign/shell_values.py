"""A script's variables and the expansion of its words, as far as the text alone decides them.

What it does not decide is a hole. In text a hole is one lone surrogate, which no file may hold, so it
passes through quoting, splitting and `eval` as any letter would.
"""

import ast
import operator
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from jobstore.spec.foreign.shell_words import Computed, Literal, Part, ShellError, Variable

MAX_WORK = 4_000_000  # characters, where a command or a part of a word counts as STEP
STEP = 20
HOLE = re.compile("[\ud800-\udfff]")
NEVER_RUN = "is not worked out, since the script is never run"
_FIRST_HOLE, _HOLES = 0xD800, 2048
_BLANKS = re.compile(r"[ \t\n]+")
_CHANGE = re.compile(
    r"(?<!\w)(?P<name>[A-Za-z_]\w{0,100}) {0,8}(?:(?P<step>\+\+|--)|(?P<by>[-+*/%&|^]|<<|>>)?=(?!=))"
    r"|(?P<before>\+\+|--)(?P<after>[A-Za-z_]\w{0,100})",
    re.ASCII,
)
_SUMS: dict[type, Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.floordiv,
    ast.Mod: operator.mod,
}


@dataclass(frozen=True)
class Hole:
    written: str
    why: str
    variable: str = ""  # the one that fills it, if supplied
    unset: bool = False  # a shell would take it for empty


class Values:
    def __init__(self, supplied: Mapping[str, str], output_of: Callable[[Computed], str | None]) -> None:
        self.supplied = {name: HOLE.sub("\ufffd", value) for name, value in supplied.items()}
        self.variables: dict[str, list[str]] = {}
        self.arguments: list[str] | None = None  # of the function being read
        self.shifted = 0  # of the script's own arguments
        self.line = 1
        self._output_of = output_of
        self._holes: list[Hole] = []
        self._marks: dict[Hole, str] = {}
        self._work = 0
        self._argument_count = max(
            (int(key) for key in supplied if re.fullmatch("[1-9][0-9]?", key)), default=0
        )

    def spend(self, work: int) -> None:
        self._work += work
        if self._work > MAX_WORK or len(self._holes) >= _HOLES:
            raise ShellError(
                "The script expands to too much text.", "Keep only the job's own lines.", self.line
            )

    def mark(self, hole: Hole) -> str:
        if hole not in self._marks:
            self.spend(STEP)
            self._marks[hole] = chr(_FIRST_HOLE + len(self._holes))
            self._holes.append(hole)
        return self._marks[hole]

    def holes_in(self, text: str) -> list[Hole]:
        return [self._holes[ord(mark) - _FIRST_HOLE] for mark in dict.fromkeys(HOLE.findall(text))]

    def written(self, text: str) -> str:
        """With each hole as the script spells it."""
        return HOLE.sub(lambda mark: self._holes[ord(mark[0]) - _FIRST_HOLE].written, text)

    def assign(self, name: str, items: list[str]) -> None:
        """A supplied value stands in for one that the script leaves open."""
        self.spend(STEP * len(items) + sum(map(len, items)))
        if name in self.supplied and any(map(HOLE.search, items)):
            items = [self.supplied[name]]

        def named(mark: re.Match[str]) -> str:
            (hole,) = self.holes_in(mark[0])
            return mark[0] if hole.variable else self.mark(Hole(hole.written, hole.why, name))

        self.variables[name] = [HOLE.sub(named, item) for item in items]

    def forget(self, name: str, why: str) -> None:
        self.assign(name, [self.mark(Hole(f"${{{name}}}", why, name))])

    def text(self, parts: Iterable[Part]) -> str:
        """As in an assignment, where nothing is split."""
        return "".join(" ".join(self._items(part)) for part in parts)

    def fields(self, parts: Sequence[Part]) -> list[str]:
        fields: list[list[str]] = [[]]  # an empty one is dropped, unless it holds quoted nothing
        for part in self._with_defaults(parts):
            items = self._items(part)
            if not items and part.quoted and not any(fields[-1]):
                fields[-1].clear()
            if not part.quoted:
                items = _BLANKS.split(" ".join(items))
                self.spend(STEP * len(items))
            for index, item in enumerate(items):
                fields += [[]] if index else []
                fields[-1] += [item] if item or part.quoted else []
        return ["".join(pieces) for pieces in fields if pieces]

    def _with_defaults(self, parts: Iterable[Part]) -> Iterable[Part]:
        """The quotes in ${NAME:-"two words"} count."""
        for part in parts:
            if isinstance(part, Variable) and part.operator.strip(":") in ("-", "+") and self._defers(part):
                yield from self._with_defaults(part.operand)
            else:
                yield part

    def _items(self, part: Part) -> list[str]:
        if isinstance(part, Literal):
            items = [part.text]
        elif isinstance(part, Variable):
            items = self._of_variable(part)
        else:
            is_sum = part.source.startswith("$((")
            text = self.calculate(part.source[3:-2]) if is_sum else self._output_of(part)
            unknown = Hole(self.written(part.source[:200]), NEVER_RUN)
            items = [self.mark(unknown) if text is None else text]
        self.spend(STEP * (1 + len(items)) + sum(map(len, items)))
        return items

    def _stored(self, name: str, index: str = "") -> list[str] | None:
        if name in ("@", "*", "#"):
            arguments = self.arguments
            if arguments is None:
                numbers = range(1, self._argument_count - self.shifted + 1)
                arguments = [self.text([Variable(str(number), True)]) for number in numbers]
            return [str(len(arguments))] if name == "#" else arguments or self.arguments
        if name.isdigit() and self.arguments is not None:
            return self.arguments[int(name[:4]) - 1 :][:1] or [""]
        name = self._before_shifts(name)
        items = self.variables.get(name, [self.supplied[name]] if name in self.supplied else None)
        return items if items is None or index in ("@", "*") else items[int(index or 0) :][:1] or [""]

    def _before_shifts(self, name: str) -> str:
        return str(int(name[:4]) + self.shifted) if name.isdigit() else name

    def _defers(self, variable: Variable) -> bool:
        """Whether the operand stands in for the value."""
        items = self._stored(variable.name, variable.index)
        text = "".join(items or ())
        self.spend(STEP + len(text))
        empty = not HOLE.sub("", text) and all(hole.unset for hole in self.holes_in(text))
        missing = items is None or (empty and variable.operator.startswith(":"))
        return missing != variable.operator.endswith("+")

    def _of_variable(self, variable: Variable) -> list[str]:
        name, action = variable.name, variable.operator.strip(":")
        if action in ("-", "=", "+") and self._defers(variable):
            text = self.text(variable.operand)
            if action == "=":
                self.assign(name, [text])
            return [text]
        if action == "+":
            return [""]
        if (items := self._stored(name, variable.index)) is None:
            key = self._before_shifts("1" if name in "@*" else name)
            return [self.mark(Hole(f"${{{name}}}", "is not set", key, unset=True))]
        return [" ".join(items)] if "*" in (name, variable.index) else items

    def calculate(self, source: str) -> str | None:
        """A variable that it changes has its new value afterwards, or is a hole."""
        self.spend(STEP * len(source))
        changes = list(_CHANGE.finditer(source))
        if not changes:
            return self._sum(source)
        first, value = changes[0], None
        name, rest = first["name"] or first["after"], source[first.end() :]
        if len(changes) == 1 and not source[: first.start()].strip():
            if sign := first["step"] or first["before"]:
                value = None if rest.strip() else self._sum(f"{name}{sign[0]}1")
            else:
                value = self._sum(f"{name}{first['by']}({rest})" if first["by"] else rest)
        if value is None:
            for change in changes:
                self.forget(change["name"] or change["after"], NEVER_RUN)
            return None
        earlier = self._sum(name)
        self.assign(name, [value])
        return earlier if first["step"] else value

    def _sum(self, source: str) -> str | None:
        """Of whole numbers that are not negative, where Python's arithmetic is the shell's."""

        def value(node: ast.expr) -> int:
            if isinstance(node, ast.BinOp) and type(node.op) in _SUMS:
                number = _SUMS[type(node.op)](value(node.left), value(node.right))
            elif isinstance(node, ast.Name):
                (text,) = self._stored(node.id) or [""]
                number = int(text if re.fullmatch("0|[1-9][0-9]*", text) else "")
            else:
                number = node.value if isinstance(node, ast.Constant) and type(node.value) is int else -1
            if not 0 <= number < 2**63:
                raise ValueError(number)
            return number

        self.spend(STEP * len(source))
        if not re.fullmatch(r"[\w${}()+*/% -]{1,100}", source, re.ASCII) or re.search(
            r"\$\d|\d[^\W\d]", source
        ):
            return None
        try:
            return str(value(ast.parse(re.sub("[${}]", "", source).strip(), mode="eval").body))
        except (SyntaxError, ValueError, ZeroDivisionError):
            return None
