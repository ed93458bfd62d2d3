import os
import random
from urllib.parse import urlsplit

import pytest

from tests.storage.bucket import LARGE, LARGE_SHA256, MIB, s3_server  # noqa: F401
from tests.storage.proxy import CUT, Proxy

pytestmark = pytest.mark.slow

FILES = {
    ".gitignore": b"*",
    ".git/HEAD": b"hidden",
    "empty": b"",
    "run #1?/é.sh": b"#!/bin/sh",
    "medium": random.Random(2).randbytes(MIB + 1),
    **{f"many/{number % 3}/{number}": b"%d" % number for number in range(1200)},
}


def tree(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_folder_goes_up_whole_in_few_requests_and_comes_back(cli, server, relay):
    cli.write({f"data/{path}": content for path, content in FILES.items()})
    (cli.folder / "data/run #1?/é.sh").chmod(0o755)
    (cli.folder / "data/link").symlink_to("empty")
    os.mkfifo(cli.folder / "data/pipe")
    lost = {"bundle", "files", "finish"}  # the first answer of each

    def lose_once(request):
        last = urlsplit(request.path).path.rpartition("/")[2]
        return last in lost and not lost.discard(last)

    relay.drop = lose_once
    made = cli("dataset", "create", "Pets.1", "data")
    assert "Made Pets.1@1: 1,205 files" in made.stdout
    assert "Skipped link, a link" in made.stderr and "Skipped pipe, a special file" in made.stderr
    cli("dataset", "download", "Pets.1", "got")
    assert tree(cli.folder / "got") == FILES
    assert os.access(cli.folder / "got/run #1?/é.sh", os.X_OK) and not lost
    assert len(relay.requests) < 30

    cli.write({"got/empty": "changed"})
    assert "@2: 1,205 files, 1.0 MiB. 7 B of it was new" in cli("dataset", "create", "Pets.1", "got").stdout
    assert "1 file, 0 B. Kept 1,204 files" in cli("dataset", "download", "Pets.1@1", "got").stdout
    (cli.folder / "linked").mkdir()
    (cli.folder / "linked/many").symlink_to(cli.folder / "got")
    assert "is a link" in cli.refusal("dataset", "download", "Pets.1", "linked")
    cli.env["RUNYARD_URL"] = server.url
    assert "Nothing was deleted" in cli.refusal("dataset", "delete", "Pets.1", answer="n\n")
    cli("dataset", "delete", "Pets.1@2", "--yes")
    assert [each["number"] for each in cli.json("dataset", "list", "Pets.1")["results"]] == [1]


def test_one_large_file_resumes_up_and_down(cli, server):
    cli.write({"data/large": LARGE})
    route = f"/uploads/{LARGE_SHA256}/pieces"
    server.call("PUT", route, params={"size": len(LARGE), "offset": 0}, content=LARGE[:MIB])
    with Proxy(server.url) as proxy:
        cuts = {"PUT": [CUT], "GET": [CUT]}
        proxy.fault = lambda each: (
            ("/pieces" in each.path or "/files/" in each.path)
            and cuts.get(each.method)
            and cuts[each.method].pop()
        )
        cli("dataset", "create", "large", "data", env={"RUNYARD_URL": proxy.url})
        cli("dataset", "download", "large", "got", env={"RUNYARD_URL": proxy.url})
    assert tree(cli.folder / "got") == {"large": LARGE}
    puts = [each for each in proxy.exchanges if each.method == "PUT"]
    assert [int(each.headers["Content-Length"]) for each in puts] == [len(LARGE) - MIB] * 2
    spans = [each.headers["Range"] for each in proxy.exchanges if "/files/" in each.path]
    assert len(spans) == 2 and spans[0] == "bytes=0-" != spans[1]


def test_a_runs_model_is_released_and_its_output_becomes_a_dataset(cli, server):
    command = "echo weights > $RUNYARD_MODEL_DIR/w; echo rows > $RUNYARD_OUTPUT_DIR/r"
    run = server.wait(server.launch(command, parameters={"rate": 0.5}), "succeeded")["id"]
    assert cli("model", "release", run, "net").stdout == "Released net@1: 1 file, 8 B.\n"
    assert "rate = 0.5" in cli("model", "show", "net").stdout
    cli("model", "download", "net@1", "got")
    assert tree(cli.folder / "got") == {"w": b"weights\n"}
    assert cli.json("dataset", "from-run", run, "rows")["origin"]["details"] == {"folder": "output"}


@pytest.mark.stack
def test_with_s3_small_files_are_bundled_and_a_large_one_goes_past_the_server(stranger, s3_server):  # noqa: F811
    server = s3_server
    cli = stranger.use(server.url, server.token, server.project)
    files = {"large": LARGE, **dict(list(FILES.items())[:40])}
    cli.write({f"data/{path}": content for path, content in files.items()})
    # A browser's piece, which the server relays, counts as a part.
    route = f"/uploads/{LARGE_SHA256}/pieces"
    length = server.post(route, size=len(LARGE))["length"]
    following = server.call("PUT", route, params={"size": len(LARGE), "offset": 0}, content=LARGE[:length])
    assert following["offset"] == length
    cli("dataset", "create", "pets", "data")
    cli("dataset", "download", "pets", "got")
    assert tree(cli.folder / "got") == files
    assert (server.public.sent, server.public.received) == (len(LARGE) - length, len(LARGE))

    # A replica is redirected too, and resumes there.
    server.public.fail_first("GET", CUT, 403, CUT)
    log = server.succeed("sha256sum < /data/large", mounts=[{"dataset": "pets", "path": "/data"}])
    assert (log[-1], server.public.received) == (f"{LARGE_SHA256}  -", 2 * len(LARGE))
