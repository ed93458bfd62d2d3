import httpx
import pytest

from tests.storage.bucket import LARGE, LARGE_SHA256, MIB, WRITE_LARGE, s3_server  # noqa: F401
from tests.storage.proxy import CUT
from tests.support.server import eventually

pytestmark = pytest.mark.stack

LAUNCH = ("launch", "job.yaml", "--yes")


@pytest.fixture
def server(s3_server):  # noqa: F811
    return s3_server


@pytest.fixture
def job(cli):
    cli.write({"job.yaml": "command: cp data $RUNYARD_OUTPUT_DIR", "data": LARGE})


@pytest.fixture
def finished_run(server):
    return server.wait(server.launch(f"{WRITE_LARGE} $RUNYARD_MODEL_DIR/weights"), "succeeded")["id"]


def kill(process):
    process.kill()
    process.wait()


def test_a_large_file_goes_and_comes_back_past_the_server_through_faults(cli, server, relay, job):
    server.public.fail_first("PUT", CUT, 403, CUT)
    run = server.wait(cli.json(*LAUNCH)["id"], "succeeded")["id"]
    assert sum(len(request.body) for request in relay.requests) < MIB
    server.public.fail_first("GET", CUT, 403, CUT)
    cli("download", run, "got", env={"RUNYARD_URL": server.url})
    assert (cli.folder / "got/output/data").read_bytes() == LARGE
    assert (server.public.sent, server.public.received) == (len(LARGE), len(LARGE))
    assert not any("Authorization" in exchange.headers for exchange in server.public.exchanges)


def test_a_killed_launch_sends_only_the_missing_parts_next_time(cli, server, job):
    server.public.fault = lambda exchange: exchange.part > 2 and 503
    launch = cli.start(*LAUNCH)
    eventually(lambda: server.public.sent == 16 * MIB)
    kill(launch)
    server.public.mend()
    server.wait(cli.json(*LAUNCH)["id"], "succeeded")
    assert server.public.sent == len(LARGE)


def test_wrong_parts_from_an_earlier_launch_are_sent_again(cli, server, job):
    part = server.post(f"/uploads/{LARGE_SHA256}/parts", size=len(LARGE))["parts"][0]
    httpx.put(part["url"], content=bytes(part["size"]), trust_env=False, timeout=60).raise_for_status()
    server.wait(cli.json(*LAUNCH)["id"], "succeeded")
    assert server.public.sent == 2 * len(LARGE)


@pytest.mark.parametrize("content", [b"short", bytes(len(LARGE))], ids=["shrinks", "is overwritten"])
def test_a_file_that_changes_on_the_way_launches_nothing(cli, server, job, content):
    def change_once(exchange):
        cli.write({"data": content})
        server.public.mend()

    server.public.fault = change_once
    assert "data changed after it was listed" in cli(*LAUNCH, status=1).stderr
    assert server.get("/runs")["results"] == []


@pytest.mark.parametrize("is_damaged", [False, True])
def test_a_killed_download_goes_on_where_it_was(cli, server, finished_run, is_damaged):
    server.public.fault = lambda exchange: CUT if exchange.headers["Range"] == "bytes=0-" else 503
    download = cli.start("download", finished_run, "got")
    assert f"Cannot use the file store at {server.public.url}" in download.stderr.readline()
    kill(download)
    [partial] = (cli.folder / "got/model").iterdir()
    kept = partial.stat().st_size
    assert kept > len(LARGE) // 3
    if is_damaged:
        partial.write_bytes(bytes(kept))
    server.public.mend()
    server.public.exchanges.clear()
    cli("download", finished_run, "got")
    assert {each.name: each.read_bytes() == LARGE for each in partial.parent.iterdir()} == {"weights": True}
    assert server.public.received == len(LARGE) - kept + is_damaged * len(LARGE)
