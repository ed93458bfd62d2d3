"""The Microsoft Research Paraphrase Corpus, or any sentence pairs in its format."""

import sys
from pathlib import Path
from typing import NamedTuple

from common.download import DownloadError, download

DOWNLOAD_DIR = Path("data")
# As Microsoft names the files, and as GLUE does. GLUE's test.tsv has no labels, so its dev.tsv is the test.
LAYOUTS = (("msr_paraphrase_train.txt", "msr_paraphrase_test.txt"), ("train.tsv", "dev.tsv"))
SHA256 = {
    "msr_paraphrase_train.txt": "60a9b09084528f0673eedee2b69cb941920f0b8cd0eeccefc464a98768457f89",
    "msr_paraphrase_test.txt": "a04e271090879aaba6423d65b94950c089298587d9c084bf9cd7439bd785f784",
}
COLUMNS = ("#1 String", "#2 String", "Quality")


class Pair(NamedTuple):
    first: str
    second: str
    label: int  # 1 if they match


def read_folder(folder: Path) -> list[list[Pair]]:
    """The training pairs and the test pairs."""
    for names in LAYOUTS:
        if all((folder / name).is_file() for name in names):
            return [read_pairs(folder / name) for name in names]
    wanted = ", or ".join(" and ".join(names) for names in LAYOUTS)
    sys.exit(f"{folder} must be a folder with {wanted}.")


def download_mrpc(base_url: str) -> Path:
    """Returns the folder that then has the files."""
    for name, checksum in SHA256.items():
        try:
            download(f"{base_url.rstrip('/')}/{name}", DOWNLOAD_DIR / name, f"sha256:{checksum}")
        except DownloadError as error:
            sys.exit(
                f"MRPC could not be fetched: {error}.\n"
                "Set data_url to a mirror, or mount a folder with the files and set data_dir to it."
            )
    return DOWNLOAD_DIR


def read_pairs(path: Path) -> list[Pair]:
    """Not by the csv module: MRPC's quotes are plain text, and often unbalanced."""
    rows = []
    for number, line in enumerate(path.read_bytes().splitlines(), start=1):
        try:
            text = line.decode("utf-8-sig")
        except UnicodeDecodeError:
            sys.exit(f"{path}, line {number}: it is not UTF-8. Save the file as UTF-8.")
        if text.strip():
            rows.append((f"{path}, line {number}", text.split("\t")))
    if len(rows) < 2:
        sys.exit(f"{path} has no pairs. It needs a header line, and then one line for each pair.")

    header = [name.strip().lower() for name in rows[0][1]]
    if missing := [f'"{name}"' for name in COLUMNS if name.lower() not in header]:
        sys.exit(
            f"{rows[0][0]}: the header lacks {', '.join(missing)}. "
            "It must be the first line, with tabs between fields and no quotes around them."
        )
    pairs = []
    for place, fields in rows[1:]:
        if len(fields) != len(header):
            sys.exit(f"{place}: it has {len(fields)} tab-separated fields, and the header {len(header)}.")
        first, second, label = (fields[header.index(name.lower())].strip() for name in COLUMNS)
        if label not in ("0", "1"):
            sys.exit(f'{place}: Quality must be 0 or 1, not "{label[:40]}".')
        if not (first and second):
            sys.exit(f"{place}: a sentence is empty.")
        pairs.append(Pair(first, second, int(label)))
    return pairs
