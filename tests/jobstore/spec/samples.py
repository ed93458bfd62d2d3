"""One file or more of each other platform, with the facts that a right reading has."""

import json
from pathlib import Path

FOLDER = Path(__file__).parents[1] / "job_files"
EXPECTED = {entry["file"]: entry for entry in json.loads((FOLDER / "expected.json").read_text())["files"]}
TEXTS = {name: (FOLDER / name).read_text(encoding="utf-8") for name in EXPECTED}
