import os

import pytest


def test_imported_template_is_listed_among_the_jobs(cli):
    job = cli.json("store", "import", "digits", "--name", "my digits")

    assert [each["id"] for each in cli.json("jobs", "list", "--search", "my digits")["results"]] == [
        job["id"]
    ]
    assert "my digits" in cli("jobs", "list").stdout
    listed = cli.json("store", "list", "--category", "distributed")["results"]
    assert {each["category"] for each in listed} == {"distributed"}


def test_pull_gives_the_template_as_a_folder_and_overwrites_only_when_told(cli, server):
    cli("store", "pull", "digits", "mine")
    folder, spec = cli.folder / "mine", server.get("/templates/digits")["spec"]
    assert cli.json("convert", "mine/job.yaml")["spec"]["parameters"] == spec["parameters"]
    original = (folder / "train.py").read_bytes()

    cli.write({"mine/train.py": "edited"})
    os.remove(folder / "README.md")
    assert "train.py differs" in cli.refusal("store", "pull", "digits", "mine")
    assert ((folder / "train.py").read_text(), (folder / "README.md").exists()) == ("edited", False)
    cli("store", "pull", "digits", "mine", "--force")
    assert (folder / "train.py").read_bytes() == original


@pytest.mark.parametrize("path", ["../up", ".git/hooks/pre-commit"])
def test_pull_writes_no_path_that_is_unsafe(stranger, stand_in, path):
    listing = {"job_file": "command: x", "files": [{"path": path, "sha256": "0" * 64}]}
    cli = stranger.use(stand_in(lambda request: (200, listing)).url)

    assert "not safe to write" in cli.refusal("store", "pull", "net", "mine")
    assert os.listdir(cli.folder) == []
