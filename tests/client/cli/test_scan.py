import os
import random
import shutil
import subprocess

import pytest

from runyard.cli import scan as scanning
from runyard.cli.errors import Failure
from storage import snapshots

NAMES = ["a", "b", "data", "a.log", "b.py", "x1", "é", "à", "a b", "sp ", "#h", "!n", "[a]", "l\nf", ".h"]
GLOBS = [
    *("a", "b", "data", "*", "**", "***", "*.log", "*.py", "a*", "?", "??", "é", "à", "a b", "l*f"),
    *("[ab]", "[!a]", "[^b]*", "[a-c].*", "x[[:digit:]]", "[[:alpha:][:digit:]]1", "[z-a]"),
    *("sp\\ ", "sp ", "\\#h", "#h", "\\!n", "\\[a\\]", ".*", " a"),
]


def write(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content if isinstance(content, bytes) else content.encode())


def sent(folder, job_folder=None):
    return {file.path for file in scanning.scan_code(folder, job_folder or folder).files}


def git(folder, *arguments):
    env = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
    return subprocess.check_output(["git", *arguments], cwd=folder, env=env, stderr=subprocess.DEVNULL)


def random_rules(rng):
    lines = [
        rng.choice(["", "", "!"])
        + rng.choice(["", "", "/"])
        + "/".join(rng.choices(GLOBS, k=rng.choice([1, 1, 1, 2, 2, 3])))
        + rng.choice(["", "", "/"])
        + rng.choice([*[""] * 8, "  ", "\t", "[", "\\"])
        for _ in range(rng.randrange(7))
    ]
    return rng.choice(["", "\ufeff"]) + rng.choice(["\n", "\r\n"]).join(lines) + rng.choice(["", "\n"])


def grow(rng, folder, depth):
    folder.mkdir()
    if rng.random() < 0.6:
        write(folder, {".gitignore": random_rules(rng)})
    for name in rng.sample(NAMES, 6):
        if depth and rng.random() < 0.4:
            grow(rng, folder / name, depth - 1)
        else:
            (folder / name).touch()


@pytest.mark.services
def test_the_files_sent_are_those_that_git_lists(tmp_path):
    git(tmp_path, "init", "--template=")
    code, compared = tmp_path / "a" / "code", 0
    for seed in range(150):
        rng = random.Random(seed)
        above = (".git/info/exclude", ".gitignore", "a/.gitignore")
        write(tmp_path, {name: random_rules(rng) for name in above})
        grow(rng, code, 3)
        listed = set(git(code, "ls-files", "-z", "--others", "--exclude-standard").decode().split("\0")[:-1])
        scan = scanning.scan_code(code, code)
        if scan.warnings:  # the code folder itself is excluded
            assert not listed, seed
        else:
            assert {file.path for file in scan.files} == listed, seed
            compared += 1
        shutil.rmtree(code)
    assert compared > 75


def test_runyardignore_outranks_gitignore_but_not_an_excluded_folder(tmp_path):
    rules = {".gitignore": ".*\ndata/\n", "sub/.gitignore": "*.pt\n!big.bin\n"}
    write(tmp_path, rules | {".runyardignore": "!keep.pt\n*.bin\n!data/small\n"})
    write(tmp_path, dict.fromkeys(["sub/keep.pt", "sub/other.pt", "sub/big.bin", "data/small", "a.py"], ""))
    assert sent(tmp_path) == {"a.py", "sub/keep.pt"}


def test_bringing_a_folder_back_does_not_bring_back_its_ignored_files(tmp_path):
    write(tmp_path, {".gitignore": "\ufeff*.bin  \r\n!data\r\n", "data/big.bin": "", "data/a.py": ""})
    assert sent(tmp_path) == {".gitignore", "data/a.py"}


def test_rules_above_count_up_to_the_repository_or_else_the_job_file(tmp_path):
    write(tmp_path, {".gitignore": "a", "job/.runyardignore": "b", "job/src/a": "", "job/src/b": ""})
    assert sent(tmp_path / "job/src", tmp_path / "job") == {"a"}
    (tmp_path / ".git").mkdir()
    assert sent(tmp_path / "job/src", tmp_path / "job") == set()


def test_a_worktree_uses_its_repositorys_excludes_and_a_submodule_its_own_rules(tmp_path):
    write(tmp_path, {"main/.git/info/exclude": "a", "main/.git/worktrees/w/commondir": "../..\n"})
    write(tmp_path / "w", {".git": "gitdir: ../main/.git/worktrees/w\n", "a": "", "b": ""})
    write(tmp_path / "w", {"module/.git/HEAD": "", "module/a": ""})
    assert sent(tmp_path / "w") == {"b", "module/a"}


def test_a_code_folder_that_git_ignores_is_sent_with_a_warning(tmp_path):
    write(
        tmp_path, {".git/HEAD": "", ".gitignore": "*.pt\ntrials/", "trials/1/a.py": "", "trials/1/a.pt": ""}
    )
    scan = scanning.scan_code(tmp_path / "trials/1", tmp_path)
    assert [file.path for file in scan.files] == ["a.py"]
    assert "../../.gitignore:2 excludes the code folder" in scan.warnings[0]


def test_an_ignore_file_in_utf16_is_refused(tmp_path):
    write(tmp_path, {".runyardignore": "data\n".encode("utf-16")})
    with pytest.raises(Failure, match="Save it as UTF-8"):
        sent(tmp_path)


def test_links_inside_are_sent_as_content_and_all_else_is_skipped_with_its_reason(tmp_path):
    code = tmp_path / "code"
    write(tmp_path, {"outside": "secret"})
    write(code, dict.fromkeys(["a/f", "b/g", ".git/config", "a/__pycache__/f.pyc", "env/pyvenv.cfg"], "123"))
    links = {"file": "a/f", "a/b": "../b", "b/a": "../a", "up": ".", "out": "../outside", "gone": "nowhere"}
    for name, target in (links | {"self": "self", "config": ".git/config"}).items():
        (code / name).symlink_to(target)
    os.mkfifo(code / "pipe")
    (code / os.fsdecode(b"caf\xe9")).touch()

    scan = scanning.scan_code(code, code)

    assert {file.path: file.size for file in scan.files} == dict.fromkeys(
        ["a/f", "b/g", "file", "a/b/g", "b/a/f"], 3
    )
    assert {reason: set(paths) for reason, paths in scan.skipped.items()} == {
        "never sent": {".git/", "a/__pycache__/", "b/a/__pycache__/"},
        "a virtualenv": {"env/"},
        "a link that loops": {"up/", "a/b/a/", "b/a/b/"},
        "a link that leaves the code folder": {"out"},
        "a link into .git": {"config"},
        "a broken link": {"gone", "self"},
        "not a regular file": {"pipe"},
        "the name is not UTF-8": {"caf\udce9"},
    }


def test_too_many_files_are_refused_with_the_folder_that_holds_them(tmp_path):
    write(tmp_path, {"images/0": ""})
    for number in range(1, 20_000):
        os.link(tmp_path / "images/0", f"{tmp_path}/images/{number}")
    assert len(sent(tmp_path)) == 20_000
    write(tmp_path, {"train.py": ""})
    with pytest.raises(Failure, match="20,001 files") as refusal:
        sent(tmp_path)
    assert "images/  20,000 files" in refusal.value.args[1]
    assert ".runyardignore" in refusal.value.args[-1]


def test_the_limits_are_the_servers():
    assert (scanning.MAX_FILES, scanning.MAX_BYTES) == (snapshots.MAX_FILES, snapshots.MAX_BYTES)
