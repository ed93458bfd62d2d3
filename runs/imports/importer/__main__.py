from __future__ import annotations

import json
import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from . import git, receipt, webhdfs
from .common import Failed, check_count

MIN_MASKED_CHARS = 4


def main() -> int:
    values = json.loads(Path(os.environ["RUNYARD_PARAMS_FILE"]).read_text(encoding="utf-8"))
    output = Path(os.environ["RUNYARD_OUTPUT_DIR"])
    folder = output / receipt.FOLDER
    try:
        outcome = _fetched(values, folder)
        print(f"Fetched {outcome['files']:,} files of {outcome['size']:,} bytes in all. Storing them.")
    except (Failed, OSError) as failure:
        shutil.rmtree(folder, ignore_errors=True)  # so that nobody waits while they are stored
        outcome = {"error": _masked(str(failure), values)}
        print(outcome["error"])
    (output / receipt.NAME).write_text(json.dumps(outcome))
    return int("error" in outcome)


def _fetched(values: dict[str, str], folder: Path) -> dict[str, Any]:
    details = {}
    if values["kind"] != "s3":  # which the agent has fetched
        shutil.rmtree(folder, ignore_errors=True)  # an earlier attempt's
        folder.mkdir()
        details = {"git": git.fetch, "hdfs": webhdfs.fetch}[values["kind"]](values, folder)
    tally = receipt.tally(_files_in(folder))
    if not tally["files"]:
        raise Failed("The source holds no files.")
    check_count(int(tally["files"]))
    return {**tally, "details": details}


def _files_in(folder: Path, prefix: str = "") -> Iterator[tuple[str, int]]:
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_dir():
                yield from _files_in(Path(entry.path), f"{prefix}{entry.name}/")
            else:
                yield prefix + entry.name, entry.stat().st_size


def _masked(text: str, values: dict[str, str]) -> str:
    """The agent masks the log, but not the receipt."""
    for secret in (os.environ[name] for key, name in values.items() if key.endswith("_secret")):
        if len(secret.strip()) >= MIN_MASKED_CHARS:
            text = text.replace(secret.strip(), "***")
    return text


sys.exit(main())
