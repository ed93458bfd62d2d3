"""Stage 3: turn each part into a shard of tokens. A file named tokenize.py would hide Python's own."""

from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from config import Config, run_stage
from extract import Part, plan_parts
from manifests import WORKSPACE, Counts, Product, check_counts, key_of, own_share

import runyard
from common.jsonl import read_texts
from common.tokenizer import DocumentTokenizer

CHARACTERS_AT_ONCE = 1_000_000


def shard_of(part: Part, tokenizer: DocumentTokenizer) -> Product:
    key = key_of(part.text.manifest().sha256, tokenizer.fingerprint())
    return Product("tokenize", WORKSPACE / "tokenize" / f"{key}.bin")


def token_type(tokenizer: DocumentTokenizer) -> np.dtype:
    return np.dtype("<u2" if tokenizer.size <= 2**16 else "<u4")


def in_groups(texts: Iterable[str]) -> Iterator[list[str]]:
    """The tokenizer spreads a group over the cores."""
    group, characters = [], 0
    for text in texts:
        group.append(text)
        characters += len(text) + 1
        if characters >= CHARACTERS_AT_ONCE:
            yield group
            group, characters = [], 0
    yield group


def write_tokens(part: Part, tokenizer: DocumentTokenizer, draft: Path) -> Counts:
    expected, dtype = part.text.verify().counts, token_type(tokenizer)
    counts = {"documents": 0, "characters": 0, "tokens": 0}
    with draft.open("wb") as shard:
        for texts in in_groups(read_texts(part.text.path)):
            for text, tokens in zip(texts, tokenizer.encode(texts), strict=True):
                shard.write(np.array(tokens, dtype).tobytes())
                counts["documents"] += 1
                counts["characters"] += len(text)
                counts["tokens"] += len(tokens)
    check_counts(part.text.path, counts, expected)
    check_counts(draft, {"bytes": draft.stat().st_size}, {"bytes": counts["tokens"] * dtype.itemsize})
    return counts


def main(config: Config) -> None:
    tokenizer = DocumentTokenizer.load(config.tokenizer, config.end_of_text)
    for number, part in own_share(plan_parts(config)):
        manifest = shard_of(part, tokenizer).make(partial(write_tokens, part, tokenizer))
        runyard.log({"tokenize": manifest.counts}, step=number)


if __name__ == "__main__":
    run_stage(main)
