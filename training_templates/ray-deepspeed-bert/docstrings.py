"""Pairs that need no download: the name of a function in Python's library, and a line of documentation.

In half of them the line is the function's own, and in the others that of a function drawn at random.
"""

import ast
import random
from collections.abc import Iterator

from mrpc import Pair

from common.stdlib_corpus import library_texts

TEST_ONE_IN = 5


def docstring_pairs() -> list[list[Pair]]:
    """The training pairs and the test pairs. No name or line is in both."""
    by_line = {line: name for text in library_texts("train") for name, line in summaries(text)}
    functions = list({name: line for line, name in by_line.items()}.items())
    random.Random(0).shuffle(functions)
    held_out = len(functions) // TEST_ONE_IN
    return [pair_up(functions[held_out:]), pair_up(functions[:held_out])]


def summaries(source: str) -> Iterator[tuple[str, str]]:
    """Names of several words, each with the first line of its docstring."""
    for top in ast.parse(source).body:
        for node in top.body if isinstance(top, ast.ClassDef) else [top]:
            if isinstance(node, ast.FunctionDef):
                name = node.name.replace("_", " ").strip()
                line = (ast.get_docstring(node) or "").partition("\n")[0]
                if " " in name and 4 <= len(line.split()) <= 12 and node.name not in line:
                    yield name, line


def pair_up(functions: list[tuple[str, str]]) -> list[Pair]:
    return [
        Pair(name, line, 1) if index % 2 else Pair(name, functions[index - 2][1], 0)
        for index, (name, line) in enumerate(functions)
    ]
