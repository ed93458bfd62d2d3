import hashlib
from concurrent.futures import ThreadPoolExecutor

import pytest

from common import download as downloading
from common.download import DownloadError, download
from tests.training_templates.readers.file_server import serving

CONTENT = bytes(range(250)) * 2
CHECKSUM = f"sha256:{hashlib.sha256(CONTENT).hexdigest()}"


@pytest.fixture
def target(tmp_path, monkeypatch):
    monkeypatch.setattr(downloading, "PAUSES", (0, 0))
    return tmp_path / "data/file"


@pytest.mark.parametrize(
    ("faults", "ranges"),
    [
        ([], [None]),
        (["cut"] * 4, [None, "bytes=99-", "bytes=198-", "bytes=297-", "bytes=396-"]),
        (["cut", "no ranges"], [None, "bytes=99-"]),
        ([503, 503], [None] * 3),
    ],
)
def test_it_goes_on_where_it_broke_off(target, faults, ranges):
    with serving(CONTENT, faults) as site:
        assert download(site.url, target, CHECKSUM).read_bytes() == CONTENT
    assert site.ranges == ranges
    assert list(target.parent.iterdir()) == [target]


@pytest.mark.parametrize("later", [CONTENT, CONTENT[::-1]], ids=["same", "changed"])
def test_a_later_call_goes_on_too_unless_the_file_has_changed(target, later):
    with serving(CONTENT, ["cut", 404]) as site:
        with pytest.raises(DownloadError, match="Not Found"):
            download(site.url, target)
        assert not target.exists()
        site.content = later
        assert download(site.url, target).read_bytes() == later
    assert site.ranges == [None, "bytes=99-", "bytes=99-"]


def test_it_gives_up_on_a_server_that_keeps_failing(target):
    with serving(CONTENT, [503] * 3) as site, pytest.raises(DownloadError, match="Service Unavailable"):
        download(site.url, target)


def test_wrong_bytes_are_not_kept(target):
    with serving(b"<html>Sign in") as site:
        with pytest.raises(DownloadError, match="does not have the checksum"):
            download(site.url, target, CHECKSUM)
        assert not target.exists()
        target.write_bytes(b"damaged")
        site.content = CONTENT
        assert download(site.url, target, CHECKSUM).read_bytes() == CONTENT


def test_of_several_at_once_one_fetches(target):
    with serving(CONTENT) as site, ThreadPoolExecutor(4) as pool:
        assert set(pool.map(lambda _: download(site.url, target, CHECKSUM).read_bytes(), range(4))) == {
            CONTENT
        }
    assert site.ranges == [None]
