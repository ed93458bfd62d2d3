"""Whole runs that use a member's bucket or repository, from the command line."""

import json

import pytest

from tests.support.webhdfs import WebHdfs

pytestmark = pytest.mark.stack

JOB = """
code: s3://{bucket}/code
code_connection: lake
command: ./train.sh
nodes: 2
mounts: [{{s3: "s3://{bucket}/data", connection: lake, path: /data}}]
output_to: {{s3: "s3://{bucket}/runs", connection: lake}}
"""
TRAIN = b"""#!/bin/sh
set -e
ls /data; ls .
touch /data/new 2>/dev/null || echo read-only
cp "/data/a b+c" $RUNYARD_OUTPUT_DIR/copy
echo $RUNYARD_NODE_RANK > $RUNYARD_MODEL_DIR/rank
"""


@pytest.fixture
def cli(stranger, either_server, s3):
    stranger.use(either_server.url, either_server.token, either_server.project)
    keys = {"AWS_ACCESS_KEY_ID": s3.access_key, "AWS_SECRET_ACCESS_KEY": s3.secret_key}
    stranger("connections", "set", "lake", "--endpoint", s3.url, env=keys)
    return stranger


def test_a_job_takes_its_code_and_data_from_s3_and_sends_its_output_there(either_server, cli, bucket):
    server = either_server
    bucket.put({"code/train.sh": TRAIN, "data/a b+c": b"rows", "data2/other": b"2"})
    cli.write({"job.yaml": JOB.format(bucket=bucket.name), "not-sent.txt": "local"})
    run = cli.json("launch", "job.yaml", "--yes", "--group", server.group or "local")["id"]
    server.wait(run, "succeeded")
    printed = [line for line in server.log(run, replica="worker-1") if "s3://" not in line]
    assert [line.rpartition("] ")[2] for line in printed] == ["a b+c", "train.sh", "read-only"]
    assert bucket.under(f"runs/{run}/") == {
        f"worker-{rank}/{path}": content
        for rank in range(2)
        for path, content in (("output/copy", b"rows"), ("model/rank", b"%d\n" % rank))
    }
    assert [file["path"] for file in server.get(f"/runs/{run}/fetched-code")["files"]] == ["train.sh"]
    assert not [event for event in server.events(run) if event["kind"] == "warning"]

    mistyped = {"s3": f"s3://{bucket.name}/dat", "connection": "lake", "path": "/data"}
    failed = server.wait(server.launch("true", mounts=[mistyped]), "failed")
    assert "/dat could not be staged: it holds no files" in failed["failure"]["message"]
    assert "Its folder in S3 could not be used" in json.dumps(failed)


@pytest.mark.parametrize(
    "either_server",
    ["server", pytest.param("cluster_server", marks=pytest.mark.full)],
    ids=["local", "kubernetes"],
    indirect=True,
)
def test_datasets_are_imported_from_git_and_s3(either_server, cli, bucket, git_server):
    server, group = either_server, ("--group", either_server.group or "local")
    repository, git_server.token, name = git_server.repository(), "the-git-token", bucket.name
    commit = repository.commit({"sets/画.csv": b"from git\n", "README": b"r"})
    server.call("PUT", "/secrets/GIT_TOKEN", json={"value": git_server.token})
    bucket.put({"data/b.csv": b"from s3\n"})

    from_git = ["dataset", "import", name, f"git:{repository.url}", *group]
    refused = server.wait(cli.json(*from_git, "--detach")["id"], "failed")
    assert "is private, or does not exist" in refused["failure"]["message"]
    told = cli(*from_git, "--folder", "sets", "--token-secret", "GIT_TOKEN")
    assert f"It made the dataset {name}@1." in told.stderr and commit in told.stdout
    assert cli.json("dataset", "import", name, f"s3://{name}/data", "--connection", "lake", *group)
    mounts = [{"dataset": f"{name}@{number}", "path": f"/v{number}"} for number in (1, 2)]
    log = server.succeed("cat /v1/画.csv /v2/b.csv; find /v1/ -type f", mounts=mounts)
    assert log[-3:] == ["from git", "from s3", "/v1/画.csv"]
    assert "lake" in cli("connections", "list").stdout
    cli("connections", "delete", "lake")
    assert cli.json("connections", "list")["results"] == []


def test_a_dataset_is_imported_over_webhdfs_with_a_user_name(server, stranger):
    stranger.use(server.url, server.token, server.project)
    with WebHdfs({"/sets/画/a b.csv": b"from hdfs\n", "/sets/_SUCCESS": b"", "/sets2/other": b"2"}) as hdfs:
        server.call("PUT", "/secrets/HDFS_USER", json={"value": hdfs.owner})
        options = "--user-secret", "HDFS_USER", "--group", "local"
        told = stranger("dataset", "import", "from-hdfs", f"{hdfs.url}/sets", *options)
    assert "It made the dataset from-hdfs@1." in told.stderr
    mounts = [{"dataset": "from-hdfs", "path": "/data"}]
    log = server.succeed("cat /data/画/*; find /data/ -type f | sort", mounts=mounts)
    assert log[-3:] == ["from hdfs", "/data/_SUCCESS", "/data/画/a b.csv"]
