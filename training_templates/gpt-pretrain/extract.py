"""Stage 2: unpack the downloaded files, check each row, and join them into parts of plain JSON lines."""

import json
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from config import Config, run_stage
from download import downloaded
from manifests import WORKSPACE, Counts, Product, check_counts, key_of, own_share

import runyard
from common.corpus import split_files
from common.jsonl import DataError, read_texts


@dataclass(frozen=True)
class Part:
    split: str
    files: list[Product]
    checksums: list[str]
    text: Product


def plan_parts(config: Config) -> list[Part]:
    parts = []
    for split, names in split_files(config.train_files, config.validation_files).items():
        for start in range(0, len(names), config.files_per_part):
            files = [downloaded(config, name) for name in names[start : start + config.files_per_part]]
            checksums = [file.manifest().sha256 for file in files]
            path = WORKSPACE / "extract" / f"{key_of(checksums, config.text_field)}.jsonl"
            parts.append(Part(split, files, checksums, Product("extract", path)))
    return parts


def join(part: Part, field: str, draft: Path) -> Counts:
    counts = {"documents": 0, "characters": 0}
    with draft.open("w", encoding="utf-8", newline="\n") as joined:
        for file in part.files:
            before = counts["documents"]
            for text in read_texts(file.path, field):
                joined.write(json.dumps({"text": text}, ensure_ascii=False) + "\n")
                counts["documents"] += 1
                counts["characters"] += len(text)
            if counts["documents"] == before:
                raise DataError(f"{file.path} has no rows.")
    if [file.manifest().sha256 for file in part.files] != part.checksums:
        raise DataError("Another launch has downloaded newer files meanwhile. Run the stage extract again.")
    with draft.open("rb") as written:
        check_counts(draft, {"lines": sum(1 for _ in written)}, {"lines": counts["documents"]})
    return counts


def main(config: Config) -> None:
    for number, part in own_share(plan_parts(config)):
        for file in part.files:
            file.verify()
        manifest = part.text.make(partial(join, part, config.text_field))
        runyard.log({"extract": manifest.counts}, step=number)


if __name__ == "__main__":
    run_stage(main)
