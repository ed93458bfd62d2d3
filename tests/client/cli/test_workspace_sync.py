"""The rules of a sync, between two folders in this process."""

import shutil

import pytest

from runyard.agent.workspace.keeper import folder_in
from runyard.cli.errors import Failure
from runyard.cli.sync_record import holding_record
from runyard.cli.workspace_sync import Pass
from runyard.cli.workspace_transfers import OWN_FOLDER, local_files

WORKSPACE = {"id": "1", "name": "scratch"}


class Pair:
    def __init__(self, root):
        self.here, self.there, self.remote = root / "here", root / "files", folder_in(str(root))
        self.here.mkdir()
        self.there.mkdir()

    def sync(self, workspace=WORKSPACE, reset=False, **options):
        with holding_record(self.here, workspace, reset=reset) as record:
            return Pass((local_files(self.here), self.remote), self.here, record).run(**options)

    def agreed(self):
        assert texts_in(self.here) == texts_in(self.there)
        return texts_in(self.here)


def texts_in(folder):
    paths = (path for path in folder.rglob("*") if path.is_file() and OWN_FOLDER not in path.parts)
    return {path.relative_to(folder).as_posix(): path.read_text() for path in paths}


def write(folder, **texts):
    for name, text in texts.items():
        (path := folder / name.replace("_", "/")).parent.mkdir(exist_ok=True)
        path.write_text(text)


@pytest.fixture
def pair(tmp_path):
    pair = Pair(tmp_path)
    write(pair.here, a="1", same="1", d_x="1")
    write(pair.there, b="1", same="1")
    assert pair.sync().summary() == "Uploaded 2 files, downloaded 1 file."
    return pair


def test_changes_and_deletions_travel_both_ways(pair):
    write(pair.here, b="2")
    write(pair.there, a="3", new="4")
    (pair.there / "same").unlink()
    shutil.rmtree(pair.here / "d")
    write(pair.here, d="a file now")
    assert pair.sync().faults == []
    assert pair.agreed() == {"a": "3", "b": "2", "new": "4", "d": "a file now"}
    assert pair.sync().summary() == ""


def test_a_file_changed_on_both_sides_is_kept_twice(pair):
    write(pair.here, a="mine", b="alike")
    write(pair.there, a="ours", b="alike")
    [notice] = pair.sync().notices
    aside = notice.rpartition(" ")[2].rstrip(".")
    assert pair.agreed() == {"a": "ours", aside: "mine", "b": "alike", "same": "1", "d/x": "1"}


def test_a_deletion_gives_way_to_an_edit(pair):
    (pair.here / "a").unlink()
    (pair.there / "b").unlink()
    write(pair.there, a="2")
    write(pair.here, b="3")
    assert len(pair.sync().notices) == 2
    assert pair.agreed() == {"a": "2", "b": "3", "same": "1", "d/x": "1"}


def test_an_edit_made_during_a_sync_survives_it(pair, monkeypatch):
    write(pair.here, a="mine")
    (pair.here / "b").unlink()
    plan = Pass._plan
    with monkeypatch.context() as patch:
        patch.setattr(Pass, "_plan", lambda self: (plan(self), write(pair.there, a="late", b="late")))
        assert len(pair.sync().faults) == 2
    pair.sync()
    assert sorted(pair.agreed().values()) == ["1", "1", "late", "late", "mine"]


@pytest.mark.parametrize("side", ["here", "there"])
def test_an_emptied_side_wipes_nothing_unless_told_to(pair, side):
    before = pair.agreed()

    def empty():
        for name in before:
            (getattr(pair, side) / name).unlink()

    empty()
    with pytest.raises(Failure, match="4 of the 4 files"):
        pair.sync()
    pair.sync(reset=True)
    assert pair.agreed() == before
    empty()
    pair.sync(allow_deletions=True)
    assert pair.agreed() == {}


def test_a_watch_holds_deletions_back_until_they_have_ceased(pair):
    last = pair.sync()
    for name in ("a", "b"):
        (pair.here / name).unlink()
        last = pair.sync(earlier=last)
        assert len(texts_in(pair.there)) == 4
    pair.sync(earlier=last)
    assert sorted(pair.agreed()) == ["d/x", "same"]


def test_a_folder_replaced_by_a_link_is_not_taken_for_deleted(pair, tmp_path):
    (pair.here / "d").rename(tmp_path / "elsewhere")
    (pair.here / "d").symlink_to(tmp_path / "elsewhere")
    assert pair.sync().skipped == ["Left out d, which is a link or no regular file."]
    assert (pair.there / "d" / "x").exists()


def test_a_workspace_cannot_reach_the_record(pair):
    (pair.there / OWN_FOLDER).mkdir()
    (pair.there / OWN_FOLDER / "agreed.json").write_text("forged")
    assert [pair.sync().summary(), pair.sync().summary()] == ["", ""]


def test_a_folder_serves_one_workspace_and_one_sync(pair):
    with pytest.raises(Failure, match="is synced with the workspace scratch"):
        pair.sync({"id": "2", "name": "other"})
    with holding_record(pair.here, WORKSPACE, reset=False), pytest.raises(Failure, match="Another"):
        pair.sync()
