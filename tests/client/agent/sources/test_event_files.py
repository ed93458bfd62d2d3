import os
import random
import struct
import threading

import pytest

from runyard.agent.sources import finder
from runyard.agent.sources.event_files import EventFiles, sizes_of_event_files
from runyard.agent.sources.event_format import checksum
from runyard.records import TENSORBOARD
from tests.client.agent.sources.events import PNG, event, field, header, record, scalar, strings, tensor

NAME = "events.out.tfevents.1000.host"


class Tree:
    def __init__(self, root, bench):
        self.root, self.bench = root, bench
        root.mkdir()
        self.begin()

    def begin(self):
        old = sizes_of_event_files([str(self.root)])
        self._files = EventFiles({"code": str(self.root)}, old, self.bench.outlet(secrets=["hunter2"]))

    def write(self, folder, *records, name=NAME):
        (self.root / folder).mkdir(parents=True, exist_ok=True)
        with (self.root / folder / name).open("ab") as file:
            file.write(b"".join(records))

    def read(self):
        ended = threading.Event()
        ended.set()
        self._files.follow(ended)
        return self.bench.series(TENSORBOARD)


@pytest.fixture
def tree(tmp_path, bench):
    return Tree(tmp_path / "code", bench)


def test_checksum_is_crc32c():
    crc = 0xE3069283  # the algorithm's published check value
    assert checksum(b"123456789") == ((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32


def test_file_is_read_as_it_grows_wherever_it_is_torn(tree, bench):
    data = header() + b"".join(scalar("loss", step / 4, step, 1000 + step / 2) for step in range(-1, 4))
    for start in range(0, len(data), 7):
        tree.write("tb", data[start : start + 7])
        found = tree.read()
    assert found == {"loss": [(step, step / 4) for step in range(-1, 4)]}
    assert bench.times == [1_000_000 + 500 * step for step in range(-1, 4)]
    assert bench.warnings() == []


@pytest.mark.parametrize(
    ("content", "value"),
    [
        (tensor(1, field(4, struct.pack("<f", 0.25))), 0.25),
        (tensor(1, field(5, struct.pack("<f", 0.25)), [1]), 0.25),
        (tensor(2, field(6, struct.pack("<d", 0.1))), 0.1),
        (tensor(3, field(7, -3)), -3),
        (tensor(9, field(10, b"\xac\x02")), 300),
        (tensor(19, field(13, 0xC200)), -3),
        (tensor(14, field(4, b"\x40\xc0")), -3),
        (tensor(1, b""), 0),
    ],
)
def test_tensor_scalars(tree, content, value):
    tree.write(".", header(), event("x", content, 1, plugin=b"scalars"), event("x", content, 2))
    assert tree.read() == {"x": [(1, value), (2, value)]}


def test_other_tensors_are_not_points(tree, bench):
    one, many = tensor(1, field(4, bytes(4))), tensor(1, field(4, bytes(8)), [2])
    tree.write(".", event("h", one, 0, plugin=b"hparams"), event("h", one, 1), event("many", many, 1))
    assert (tree.read(), bench.warnings()) == ({}, [])


@pytest.mark.parametrize(
    ("folders", "keys"),
    [
        (["runs/Dec25_19-40-34_HOST"], ["a/loss"]),
        (
            ["fit/20261225-194011/train", "fit/20261225-194011/validation"],
            ["train/a/loss", "validation/a/loss"],
        ),
        (["tb", "tb/a_loss_fast", "tb/a_loss_val"], ["a/loss", "a/loss/fast", "a/loss/val"]),
        (["tb", "tb/a/loss/fast", "tb/a/loss/val"], ["a/loss", "a/loss/fast", "a/loss/val"]),
        (["tb/fold0/2026-12-25T10:11:12", "tb/fold1/2026-12-25T10:12:13"], ["a/loss", "fold1/a/loss"]),
        (["runs/Dec25_19-40-34_HOST", "runs/Dec25_19-41-00_HOST_big"], ["a/loss", "big/a/loss"]),
        (["logs/version_0", "logs/version_1", "logs/1798227634.25"], ["a/loss", "a/loss (2)", "a/loss (3)"]),
    ],
)
def test_keys_of_folders_with_the_same_tag(tree, folders, keys):
    for number, folder in enumerate(folders):
        folder = folder.replace("HOST", os.uname().nodename)
        tree.write(folder, header(), scalar("a/loss", number, 0), name=f"events.out.tfevents.{number}")
    assert tree.read() == {key: [(0, number)] for number, key in enumerate(keys)}


def test_later_folder_that_goes_on_from_an_earlier_one_is_the_same_curve(tree):
    tree.write("logs/version_0", header(), scalar("loss", 2, 10))
    tree.write("logs/version_1", header(), scalar("loss", 1, 11))
    assert tree.read() == {"loss": [(10, 2), (11, 1)]}


def test_old_files_and_copies_are_not_reported_again(tree):
    old, new = header(1.0) + scalar("old", 1, 1), header(2.0) + scalar("new", 1, 1)
    tree.write("old", old)
    tree.begin()
    tree.write("old", scalar("old", 2, 2))
    tree.write("new", new)
    tree.read()
    tree.write("copy/old", old)
    (tree.root / "new").rename(tree.root / "moved")
    tree.write("moved", scalar("new", 2, 2))
    assert tree.read() == {"old": [(2, 2)], "new": [(1, 1), (2, 2)]}


def test_file_that_is_written_afresh_under_an_old_name_is_new(tree):
    tree.write(".", header(1.0), scalar("loss", 1, 1))
    tree.begin()
    (tree.root / NAME).write_bytes(header(2.0) + scalar("loss", 2, 2))
    assert tree.read() == {"loss": [(2, 2)]}


def test_damage_costs_an_event_or_the_rest_with_a_warning(tree, bench):
    flipped = scalar("loss", 2, 2).replace(b"loss", b"lost")
    tree.write(
        "tb", header(), scalar("loss", 1, 1), flipped, scalar("loss", 3, 3), b"x" * 20, scalar("loss", 4, 4)
    )
    assert tree.read() == {"loss": [(1, 1), (3, 3)]}
    assert bench.warnings() == [
        f"Damaged events in code/tb/{NAME} are left out.",
        f"code/tb/{NAME} is damaged or is no event file, so the rest of it is left out.",
    ]


def test_no_record_breaks_the_reader(tree):
    chance = random.Random(3)
    sound = [scalar("x", 1, 1), event("x", tensor(9, field(10, b"\1"), [1]), 1, plugin=b"scalars")]
    for _ in range(600):
        data = bytearray(chance.choice(sound)[12:-4])
        data[chance.randrange(len(data))] = chance.choice([0, 2, 8, 10, 16, 18, 21, 32, 66, 80, 128, 255])
        tree.write(".", record(bytes(data)))
    tree.write(".", scalar("last", 1, 1))
    assert tree.read()["last"] == [(1, 1)]


def test_images_and_text_become_samples(tree, bench):
    tree.write(
        ".",
        event("one", field(4, field(4, PNG)), 1),
        event("two", strings(b"4", b"4", PNG, PNG + b"2"), 2, plugin=b"images"),
        event("note/text_summary", strings("é hunter2".encode()), 3, plugin=b"text"),
        event("page", field(4, field(4, b"<svg/>")), 4),
        event("keras", strings(b"{}"), 0, plugin=b"graph_keras_model"),
    )
    assert tree.read() == {}
    assert {
        str(path.relative_to(bench.samples)): path.read_bytes() for path in bench.samples.glob("*/*")
    } == {
        "one/1_0.png": PNG,
        "two/2_0.png": PNG,
        "two/2_1.png": PNG + b"2",
        "note/3_0.txt": "é ***".encode(),
    }
    assert "Images of page" in bench.warnings()[0]


def test_tag_is_masked_or_refused(tree, bench):
    tree.write(".", scalar("a hunter2", 1, 1), scalar("a\tb", 1, 1), scalar("x" * 251, 1, 1))
    assert tree.read() == {"a ***": [(1, 1)]}
    assert len(bench.warnings()) == 2


def test_only_folders_that_changed_are_listed_again(tree, monkeypatch):
    monkeypatch.setattr(finder, "SETTLING_NS", -(10**9))
    for folder in ("data/a", "data/b", ".git/objects", "logs"):
        (tree.root / folder).mkdir(parents=True)
    (tree.root / "loop").symlink_to(tree.root)
    os.mkfifo(tree.root / NAME)
    search = finder.Finder(str(tree.root))
    assert search.paths() == []
    before = (tree.root / "logs").stat().st_ctime_ns
    tree.write("logs", header())
    while (tree.root / "logs").stat().st_ctime_ns == before:
        os.utime(tree.root / "logs")
    listed, scandir = [], os.scandir
    monkeypatch.setattr(os, "scandir", lambda path: listed.append(path) or scandir(path))
    assert search.paths() == [str(tree.root / "logs" / NAME)]
    assert listed == [str(tree.root / "logs")]
