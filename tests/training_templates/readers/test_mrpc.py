"""The sentences here were written by a language model."""

import hashlib
import importlib

import pytest

HEADER = "Quality\t#1 ID\t#2 ID\t#1 String\t#2 String"
ROWS = [
    '1\t11\t12\t"We shall see, he said.\tHe said "we\'ll see".',
    '0\t13\t14\tThe café sold a 12" pizza.\tNA',
]
PAIRS = [('"We shall see, he said.', 'He said "we\'ll see".', 1), ('The café sold a 12" pizza.', "NA", 0)]


@pytest.fixture
def mrpc():
    return importlib.import_module("ray-deepspeed-bert.mrpc")


def write(path, *lines, encoding="utf-8-sig", end="\r\n"):
    path.write_bytes("".join(line + end for line in lines).encode(encoding))
    return path


@pytest.mark.parametrize(("encoding", "end"), [("utf-8-sig", "\r\n"), ("utf-8", "\n"), ("utf-8", "\r\n\r\n")])
def test_unbalanced_quotes_stay_text(mrpc, tmp_path, encoding, end):
    assert mrpc.read_pairs(write(tmp_path / "pairs", HEADER, *ROWS, encoding=encoding, end=end)) == PAIRS


def test_columns_are_found_by_name(mrpc, tmp_path):
    path = write(tmp_path / "pairs", "#2 String\tquality\t#1 string", "Later.\t1\tFirst.")
    assert mrpc.read_pairs(path) == [("First.", "Later.", 1)]


@pytest.mark.parametrize(
    "names", [("msr_paraphrase_train.txt", "msr_paraphrase_test.txt"), ("train.tsv", "dev.tsv")]
)
def test_a_folder_is_laid_out_as_by_microsoft_or_glue(mrpc, tmp_path, names):
    write(tmp_path / names[0], HEADER, ROWS[0])
    with pytest.raises(SystemExit, match=names[1]):
        mrpc.read_folder(tmp_path)
    write(tmp_path / names[1], HEADER, ROWS[1])
    assert mrpc.read_folder(tmp_path) == [PAIRS[:1], PAIRS[1:]]


@pytest.mark.parametrize(
    ("lines", "encoding", "message"),
    [
        ([HEADER], "utf-8", "has no pairs"),
        ([HEADER, *ROWS], "cp1252", "line 3: it is not UTF-8"),
        ([HEADER, *ROWS], "utf-16", "line 1: it is not UTF-8"),
        ([HEADER.replace("Quality", "index"), *ROWS], "utf-8", 'line 1: the header lacks "Quality"'),
        ([HEADER, "", "1\t1\t2\tAlone."], "utf-8", "line 3: it has 4 tab-separated fields, and the header 5"),
        ([HEADER, "yes\t1\t2\tOne.\tTwo."], "utf-8", 'line 2: Quality must be 0 or 1, not "yes"'),
        ([HEADER, "1\t1\t2\tOne.\t"], "utf-8", "line 2: a sentence is empty"),
    ],
)
def test_a_bad_file_is_reported_by_line(mrpc, tmp_path, lines, encoding, message):
    with pytest.raises(SystemExit, match=f"pairs.tsv,? {message}"):
        mrpc.read_pairs(write(tmp_path / "pairs.tsv", *lines, encoding=encoding))


def test_a_download_is_read_only_if_its_checksums_are_right(mrpc, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = [write(tmp_path / name, HEADER, row) for name, row in zip(mrpc.SHA256, ROWS, strict=True)]
    with pytest.raises(SystemExit, match=r"(?s)checksum.*data_dir"):
        mrpc.download_mrpc(tmp_path.as_uri())
    for file in files:
        monkeypatch.setitem(mrpc.SHA256, file.name, hashlib.sha256(file.read_bytes()).hexdigest())
    assert mrpc.read_folder(mrpc.download_mrpc(tmp_path.as_uri())) == [PAIRS[:1], PAIRS[1:]]
