"""The program that an import runs, against real git, a real KDC and a stand-in for WebHDFS."""

import json
import os
import random
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

import runs.imports
from tests.support.git_server import GitServer
from tests.support.kerberos import REALM, Kdc
from tests.support.webhdfs import WebHdfs

pytestmark = pytest.mark.slow

NOISE = random.Random(1).randbytes(1_500_000)
POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"4d" * 32 + b"\nsize 12345\n"
IN_HDFS = {"/sets/a b+c%?.csv": b"1", "/sets/画/big": NOISE, "/sets/_SUCCESS": b"", "/sets2/other": b"2"}


@pytest.fixture
def fetch(tmp_path_factory):
    """Options that end in `_secret` take the secret's value."""

    def run(kind, source, path="", max_files=100, **options):
        home = tmp_path_factory.mktemp("import")
        secrets = {option.upper(): options.pop(option) for option in [*options] if option.endswith("_secret")}
        values = {"kind": kind, "source": source, **options, **{name.lower(): name for name in secrets}}
        (home / "values").write_text(json.dumps(values))
        (home / "importer").symlink_to(Path(runs.imports.__file__).with_name("importer"))
        env = {"RUNYARD_PARAMS_FILE": "values", "RUNYARD_OUTPUT_DIR": ".", "MAX_FILES": str(max_files)}
        done = subprocess.run(
            [sys.executable, "-S", "-X", "utf8", "-m", "importer"],
            cwd=home,
            env=env | secrets | {"PATH": path},
            capture_output=True,
            text=True,
        )
        assert not done.stderr
        receipt, folder = json.loads((home / "import.json").read_text()), home / "files"
        files = {
            str(each.relative_to(folder)): each.read_bytes() for each in folder.rglob("*") if each.is_file()
        }
        assert done.returncode == ("error" in receipt)
        assert len(files) == receipt.get("files", 0)
        return SimpleNamespace(
            files=files, folder=folder, details=receipt.get("details"), error=receipt.get("error")
        )

    return run


def test_git_gives_the_files_of_a_branch_a_tag_or_any_commit(git_server, fetch):
    repository = git_server.repository()
    # Files that are nearly alike arrive as deltas.
    alike = {f"sets/画 {n}.bin": NOISE[: 1000 * n] + b"changed" + NOISE[1000 * n :] for n in range(4)}
    first = {**alike, "sets/empty": b"", "sets2/x": b"x", ".hidden": bytes(3_000_000)}
    old = repository.commit(first)
    tagged = repository.commit(second := {**first, "sets/画 1.bin": NOISE[::-1]})
    repository.git("tag", "--annotate", "--message=v1", "v1")
    (repository.folder / "sets2/x").chmod(0o755)
    (repository.folder / "link").symlink_to("sets2/x")
    repository.commit(third := {**second, "new": b"new"})
    repository.git("update-index", "--add", "--cacheinfo", f"160000,{old},vendor")
    repository.git("commit", "--message=submodule")

    latest = fetch("git", repository.url)
    assert latest.files == third
    assert os.access(latest.folder / "sets2/x", os.X_OK) and not os.access(latest.folder / "new", os.X_OK)
    left_out = "link (a link), vendor (a submodule)"
    assert latest.details == {"commit": repository.git("rev-parse", "main"), "left_out": left_out}
    by_tag = fetch("git", repository.url, ref="v1")
    assert (by_tag.files, by_tag.details) == (second, {"commit": tagged})
    part = {path.removeprefix("sets/"): first[path] for path in first if path.startswith("sets/")}
    assert fetch("git", repository.url, ref=old, folder="/sets/").files == part
    repository.git("config", "uploadpack.allowReachableSHA1InWant", "true")
    assert fetch("git", repository.url, ref=old).files == first


def test_a_git_import_that_fails_says_why(git_server, fetch):
    repository = git_server.repository()
    url = repository.url
    assert "empty" in fetch("git", url, ref="a" * 40).error
    repository.commit({"small/a": b"a", "large/weights.bin": POINTER, "noise": NOISE})
    assert "Git LFS pointers for large/weights.bin" in fetch("git", url).error
    assert fetch("git", url, folder="small").files == {"a": b"a"}
    assert "no branch or tag mian. Name one of main" in fetch("git", url, ref="mian").error
    assert f"no commit {'a' * 40}" in fetch("git", url, ref="a" * 40).error
    assert (
        "no folder smal. Where smal would be, there is large, small" in fetch("git", url, folder="smal").error
    )
    assert "more than 2 files" in fetch("git", url, max_files=2).error
    assert "no repository at" in fetch("git", f"{url}2").error
    git_server.cuts_packs = True
    assert "cut short" in fetch("git", url, folder="small").error


def test_a_token_opens_a_private_repository_and_goes_to_no_other_host(git_server, fetch, tmp_path):
    repository, git_server.token = git_server.repository(), "right-token"
    repository.commit({"a": b"a"})
    assert "Give a token" in fetch("git", repository.url).error
    assert "refused the token" in fetch("git", repository.url, token_secret="wrong-token").error
    assert fetch("git", repository.url, token_secret="right-token\n").files == {"a": b"a"}
    with GitServer(tmp_path) as former:
        former.moved_to, git_server.token, git_server.logins = git_server.url, None, []
        assert fetch("git", f"{former.url}/data", token_secret="me:right-token").files == {"a": b"a"}
        assert (former.logins, git_server.logins) == (["me:right-token"], ["", ""])
    assert "cannot be reached" in fetch("git", f"{former.url}/data").error


def test_webhdfs_gives_a_folder_or_a_file_and_resumes_a_broken_read(fetch):
    with WebHdfs(IN_HDFS) as hdfs:
        hdfs.breaks_after = 600_000
        files = fetch("hdfs", f"{hdfs.url}/sets/", user_secret=hdfs.owner).files
        assert files == {"a b+c%?.csv": b"1", "画/big": NOISE, "_SUCCESS": b""}
        assert hdfs.offsets["/sets/画/big"] == [0, 600_000, 1_200_000]
        assert fetch("hdfs", f"{hdfs.url}/sets2/other", user_secret=hdfs.owner).files == {"other": b"2"}
        assert "File /set does not exist" in fetch("hdfs", f"{hdfs.url}/set", user_secret=hdfs.owner).error
        assert (
            "Permission denied: user=***" in fetch("hdfs", f"{hdfs.url}/sets", user_secret="somebody").error
        )
        bare = fetch("hdfs", f"{hdfs.url}/sets", user_secret="a@B", keytab_secret="BQI=")
        assert "lacks kinit and curl" in bare.error


@pytest.mark.stack
def test_a_keytab_opens_hdfs_through_a_real_kdc(fetch, tmp_path):
    with Kdc(tmp_path) as kdc, WebHdfs(IN_HDFS) as hdfs:
        hdfs.accepts, source = kdc.accepts, f"{hdfs.url}/sets2"
        login = {"user_secret": f"etl@{REALM}", "kdc": kdc.address, "path": os.environ["PATH"]}
        outdated, keytab = kdc.keytab("etl"), kdc.keytab("etl")
        assert fetch("hdfs", source, keytab_secret=keytab, **login).files == {"other": b"2"}
        assert "Kerberos refused the login" in fetch("hdfs", source, keytab_secret=outdated, **login).error
        assert "in Base64" in fetch("hdfs", source, keytab_secret="/etc/etl.keytab", **login).error
        assert "asks for Kerberos" in fetch("hdfs", source, user_secret="etl").error
        (tmp_path / "HTTP").unlink()
        assert (
            "did not take the Kerberos ticket" in fetch("hdfs", source, keytab_secret=keytab, **login).error
        )
