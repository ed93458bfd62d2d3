"""What a download may do to the user's machine, whatever the server answers."""

import os

import pytest

from runyard.agent.workspace import files
from runyard.agent.workspace.files import Entry, Result
from runyard.cli import workspace_transfers
from runyard.cli.errors import Failure


class Answers:
    """Lists some entries, and answers a read with others of the same path, or with `instead`."""

    def __init__(self, listed, instead=None):
        self.listed, self.instead = {entry.path: entry for entry in listed}, instead or {}

    def entries(self, listing):
        return sorted(self.listed.values(), key=lambda entry: files.key_of(entry.path))

    def read(self, spans):
        entries = [(self.listed | self.instead)[span.path] for span in spans]
        return [Result(entry, b"x" * entry.size) for entry in entries]


def file(path):
    return Entry(path, files.FILE, 1)


@pytest.fixture
def down(tmp_path):
    (tmp_path / "down").mkdir()
    return tmp_path / "down"


@pytest.fixture
def download(down, monkeypatch):
    def run(answers):
        monkeypatch.setattr(workspace_transfers, "find", lambda api, name: {})
        monkeypatch.setattr(workspace_transfers, "files_of", lambda api, workspace: answers)
        workspace_transfers.download(None, "scratch", down, as_json=False)

    return run


def test_no_answer_leads_outside_the_folder(download, down, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    (down / "own").symlink_to(outside)
    link = Entry("link", files.LINK, target=str(outside))
    paths = ["../outside/a", f"{outside}/b", "own/c", "link/d", "renamed", "turned", "turned/e"]
    instead = {"renamed": file("../outside/f"), "turned": link._replace(path="turned")}
    with pytest.raises(Failure, match="not a plain relative path"):
        download(Answers([link, *map(file, paths)], instead))
    assert os.listdir(outside) == []
    assert [path.name for path in down.iterdir() if path.is_symlink()] == ["own"]


def test_a_file_that_cannot_be_written_is_not_taken_for_one_that_was_deleted(download, down):
    (down / workspace_transfers.OWN_FOLDER).touch()
    with pytest.raises(Failure, match="wanted: A folder that it needs"):
        download(Answers([file("wanted")]))


def test_a_private_file_stays_private(download, down):
    (down / "key").touch(0o600)
    download(Answers([file("key")]))
    assert ((down / "key").read_text(), (down / "key").stat().st_mode & 0o777) == ("x", 0o600)
