"""One contract for a folder and for blobs; then what a folder in which jobs write must withstand."""

import hashlib
import http.client
import os
import threading

import pytest

from runs.models import Workspace
from runs.workspaces.unplaced import Unplaced
from runyard.agent.workspace import calls, copying, files
from runyard.agent.workspace.copying import Copy, compared, copy, walk
from runyard.agent.workspace.files import Entry, Fault, Listing, Piece, Removal, Span
from runyard.agent.workspace.keeper import Keeper, folder_in

ODD = os.fsdecode(b"odd \xff\n%41")


def new_folder(volume):
    (volume / "files").mkdir(parents=True)
    return folder_in(str(volume))


def whole(path, data, expect=files.ANY):
    return Piece(Entry(path, files.FILE, len(data), 10**18), 0, expect, data)


def content(tree, path):
    return tree.read([Span(path, 0, 1000)])[0].checked().data


def copy_all(source, target, advance=lambda more: None):
    copies = [Copy(entry) for entry, _, is_alike in compared(source, target) if not is_alike]
    return list(copy(source, target, copies, advance))


@pytest.fixture
def folder(tmp_path):
    return new_folder(tmp_path / "volume")


@pytest.fixture
def top(folder, tmp_path):
    return tmp_path / "volume" / "files"


@pytest.fixture
def small_pieces(monkeypatch):
    monkeypatch.setattr(copying, "PIECE_BYTES", 10)
    monkeypatch.setattr(copying.batches, "__defaults__", (10,))


@pytest.fixture(params=["folder", "blobs"])
def tree(request, folder):
    """Over the wire's format."""
    inner = folder
    if request.param == "blobs":
        inner = Unplaced(Workspace.objects.create(project=request.getfixturevalue("project"), name="w"))
    return calls.Remote(lambda name, message: calls.answer(inner, name, message))


def test_pages_of_a_listing_join_into_the_whole_tree(tree, db):
    paths = ["a/b/c", "a/d", "a b", "a.txt", f"{ODD}/{ODD}", "é"]
    tree.write([whole(path, os.fsencode(path)) for path in paths])
    listed = []
    while page := tree.entries(Listing(after=listed[-1] if listed else "", limit=1)):
        listed.append(page[0].path)
    assert listed == ["a", "a/b", "a/b/c", "a/d", "a b", "a.txt", ODD, f"{ODD}/{ODD}", "é"]
    assert [entry.path for entry in tree.entries(Listing("a", "a/b", recursive=False))] == ["a/d"]
    assert [content(tree, path) for path in paths] == [os.fsencode(path) for path in paths]


def test_a_file_appears_only_when_whole_and_goes_on_where_it_stopped(tree, db):
    tree.write([whole("big", b"old")])
    entry = Entry("big", files.FILE, 9, 5 * 10**9, executable=True)
    assert tree.write([Piece(entry, 0, data=b"abcd")])[0].received == 4
    assert tree.write([Piece(entry, 6, data=b"ghi")])[0].received == 4  # it would leave a gap
    assert tree.write([Piece(entry, 2, data=b"cdef")])[0].received == 6
    assert content(tree, "big") == b"old"
    written = tree.write([Piece(entry, 6, data=b"ghi")])[0].entry
    assert written._replace(stamp="") == entry
    assert list(walk(tree)) == [written]
    assert tree.read([Span("big", 3, 4)])[0].data == b"defg"
    assert tree.digest([Span("big", 0, 9)])[0].data == hashlib.sha256(b"abcdefghi").digest()


def test_a_change_is_made_only_to_what_it_expects(tree, db):
    first = tree.write([whole("d/f", b"1", files.ABSENT)])[0].entry
    second = tree.write([whole("d/f", b"22", first.stamp)])[0].entry
    refused = [
        *tree.write([whole("d/f", b"3", first.stamp), whole("d", b"3"), whole("d/f/g", b"3")]),
        *tree.write([whole("d/f", b"3", files.ABSENT)]),
        *tree.delete([Removal("d/f", first.stamp), Removal("d"), Removal("none")]),
    ]
    faults = ["changed", "invalid", "invalid", "changed", "changed", "invalid", "missing"]
    assert [result.fault for result in refused] == faults
    assert list(walk(tree, "d")) == [second]
    tree.delete([Removal("d", recursive=True)])
    assert list(walk(tree)) == []


def test_only_plain_paths_are_taken(tree, db):
    paths = ["../x", "/etc/x", "a//b", "a/./b", "", "a\0b", "x" * 256, "\ud800", "a/" * 201 + "b"]
    for results in (
        tree.write([whole(path, b"x") for path in paths]),
        tree.read([Span(path) for path in paths]),
        tree.delete([Removal(path, recursive=True) for path in paths]),
    ):
        assert [result.fault for result in results] == ["invalid"] * len(paths)


@pytest.mark.parametrize(
    "message",
    [
        b"",
        b"7\n",
        b'[["a", 0]]\n',
        b'[["a", -1, 1]]\n',
        b"[[1, 0, 1]]\n",
        b'[["a", 0, 99999999]]\n',
        b"[" * 9999,
    ],
    ids=range(7),
)
def test_a_malformed_message_is_refused(folder, message):
    with pytest.raises(Fault) as refusal:
        calls.answer(folder, "read", message)
    assert refusal.value.code == "invalid"


def test_links_are_never_followed_and_a_fifo_never_blocks(folder, top, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    (outside / "secret").write_text("secret")
    (top / "d").mkdir()
    for link in (top / "door", top / "d" / "door"):
        link.symlink_to(outside)
    (top / "peek").symlink_to(outside / "secret")
    os.mkfifo(top / "pipe")
    assert [entry.kind for entry in walk(folder)] == ["folder", "link", "link", "link", "special"]
    assert [
        result.data for result in folder.read([Span(p, 0, 9) for p in ("door/secret", "peek", "pipe")])
    ] == [b""] * 3
    with pytest.raises(Fault):
        folder.entries(Listing("door"))
    assert [result.fault for result in folder.write([whole("door/new", b"x"), whole("peek", b"x")])] == [
        "invalid",
        "",
    ]
    assert folder.delete([Removal("door/secret")])[0].fault == "missing"
    folder.delete([Removal("door", recursive=True), Removal("d", recursive=True)])
    assert sorted(os.listdir(top)) == ["peek", "pipe"]
    assert {path.name: path.read_text() for path in outside.iterdir()} == {"secret": "secret"}


def test_a_folder_swapped_for_a_link_at_the_last_moment_leads_nowhere(folder, top, tmp_path, monkeypatch):
    (outside := tmp_path / "outside").mkdir()
    (outside / "f").write_text("secret")
    folder.write([whole("d/f", b"own"), whole("g", b"own")])
    real_open = os.open

    def racing_open(name, *arguments, **options):
        if name in ("d", "g") and not (top / name).is_symlink():
            (top / name).rename(top / f"was-{name}")
            (top / name).symlink_to(outside if name == "d" else outside / "f")
        return real_open(name, *arguments, **options)

    monkeypatch.setattr(os, "open", racing_open)
    assert [result.fault for result in folder.read([Span("d/f", 0, 9), Span("g", 0, 9)])] == ["missing"] * 2


def test_a_tree_too_deep_to_list_says_so_and_can_be_deleted(folder, top):
    inner = os.open(top, os.O_RDONLY)
    for _ in range(1100):
        os.mkdir("d", dir_fd=inner)
        outer, inner = inner, os.open("d", os.O_RDONLY, dir_fd=inner)
        os.close(outer)
    os.close(inner)
    assert list(walk(folder))[-1].kind == "closed"
    folder.delete([Removal("d", recursive=True)])[0].checked()
    assert os.listdir(top) == os.listdir(top.with_name("drafts")) == []


def test_a_missing_top_is_a_fault_and_not_an_empty_tree(folder, top):
    top.rmdir()
    with pytest.raises(Fault, match="cannot be opened"):
        list(walk(folder))


def test_a_copy_resumes_and_then_skips_what_is_alike(folder, top, tmp_path, small_pieces, monkeypatch):
    target, data = new_folder(tmp_path / "other"), os.urandom(95)
    folder.write([whole("big", data), whole("small", b"1")])
    steps = []

    def break_off(more):
        if len(offsets) == 3:
            raise ConnectionError

    offsets, write = [], target.write
    monkeypatch.setattr(
        target, "write", lambda pieces: offsets.extend(p.offset for p in pieces) or write(pieces)
    )
    with pytest.raises(ConnectionError):
        copy_all(folder, target, break_off)
    offsets.clear()
    copy_all(folder, target, steps.append)
    assert (offsets, sum(steps)) == ([0, 30, 40, 50, 60, 70, 80, 90, 0], 96)
    assert content(target, "big") == data
    os.utime(top / "big")
    (top / "small").write_text("2")
    assert [copied.source.path for copied in copy_all(folder, target)] == ["small"]


def test_a_growing_file_is_copied_as_it_was_and_a_rewritten_one_is_not_torn(
    folder, top, tmp_path, small_pieces
):
    target = new_folder(tmp_path / "other")
    (top / "log").write_bytes(b"a" * 25)

    def append(more):
        with (top / "log").open("ab") as log:
            log.write(b"b")

    assert [copied.fault for copied in copy_all(folder, target, append)] == [None]
    assert content(target, "log") == b"a" * 25
    sizes = iter(range(40, 99))
    [copied] = copy_all(folder, target, lambda more: (top / "log").write_bytes(os.urandom(next(sizes))))
    assert (copied.fault.code, content(target, "log")) == ("changed", b"a" * 25)


def test_a_keeper_wants_its_token_and_ends_when_idle(folder):
    with Keeper(0, folder, hashlib.sha256(b"token").hexdigest()) as keeper:

        def ask(token):
            connection = http.client.HTTPConnection(*keeper.server_address)
            connection.request("POST", "/hello", b"", {"Authorization": token})
            with connection.getresponse() as response:
                connection.close()
                return response.status

        serving = threading.Thread(target=keeper.serve_until_idle, args=[0.01], daemon=True)
        with keeper.busy():
            serving.start()
            assert [ask("wrong"), ask("token")] == [401, 200]
        serving.join(60)
        assert not serving.is_alive()


def test_an_upload_over_a_jobs_private_file_is_as_open_as_any_other(folder, top):
    """A keeper's files are root's, so the old mode would shut the job out."""
    (top / "theirs").touch(0o600)
    folder.write([whole("theirs", b"1"), whole("new", b"1")])
    assert (top / "theirs").stat().st_mode == (top / "new").stat().st_mode


def test_drafts_of_a_files_older_versions_do_not_pile_up(folder, top, monkeypatch):
    def begin(path, version):
        return folder.write([Piece(Entry(path, files.FILE, 9, version), data=b"abc")])[0].checked()

    for path, version in (("other", 1), ("big", 1), ("big", 2)):
        begin(path, version)
    assert len(os.listdir(top.with_name("drafts"))) == 3  # two uploads at once
    monkeypatch.setattr("runyard.agent.workspace.folder._OUTDATED_SECONDS", -60)
    folder.write([Piece(Entry("big", files.FILE, 9, 2), 3, data=b"def")])
    assert begin("big", 2).received == 6
    assert len(os.listdir(top.with_name("drafts"))) == 2


def test_a_links_target_must_be_text(folder):
    assert folder.write([Piece(Entry("link", files.LINK, target="\ud800"))])[0].fault == "invalid"
