import hashlib
import os

import pytest

RUN = {"id": "a" * 12, "state": "succeeded", "name": "job", "number": 1}
FILES = {"output/図 ?#%41/é\n.txt": "curve\n", "output/empty": "", "model/serve.sh": "serve\n"}


def contents(folder):
    return {str(path.relative_to(folder)): path.read_text() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def offering(stranger, stand_in):
    """A server that lists these paths, each as holding "right", and sends `body` for them."""

    def serve(*paths, body=b"right"):
        sha256 = hashlib.sha256(b"right").hexdigest()
        files = [{"path": path, "size": 5, "sha256": sha256, "executable": False} for path in paths]

        def reply(request):
            if "/outputs/" in request.path:
                return 200, body
            return 200, {"results": files, "next": None} if "/outputs" in request.path else RUN

        return stranger.use(stand_in(reply).url)

    return serve


def test_outputs_arrive_with_their_run_bits_and_only_once(cli, server, relay):
    run_id = server.launch(
        'cd "$RUNYARD_OUTPUT_DIR"; mkdir "図 ?#%41"; echo curve > "図 ?#%41/é\n.txt"; touch empty\n'
        'cd "$RUNYARD_MODEL_DIR"; echo serve > serve.sh; chmod +x serve.sh'
    )
    server.wait(run_id, "succeeded")
    got = cli.folder / "new" / "got"
    assert "Downloaded 3 files" in cli("download", run_id, got).stdout
    assert contents(got) == FILES
    assert [path for path in FILES if os.access(got / path, os.X_OK)] == ["model/serve.sh"]

    (got / "output/empty").write_text("edited")
    (got / "model/serve.sh").chmod(0o644)
    relay.requests.clear()
    assert {file["path"] for file in cli.json("download", run_id, got)["results"]} == set(FILES)
    assert [each.path.split("/outputs/")[1] for each in relay.requests[2:]] == ["output/empty"]
    assert contents(got) == FILES and os.access(got / "model/serve.sh", os.X_OK)


@pytest.mark.parametrize("path", ["../output/x", "output/../../x", "{folder}/output/x", ".git/hooks/x"])
def test_a_path_that_is_no_outputs_stops_the_download(offering, tmp_path, path):
    cli = offering("output/fine", path.format(folder=tmp_path))
    assert "no path of an output" in cli.refusal("download", RUN["id"], "got")
    assert contents(tmp_path) == {}


@pytest.mark.parametrize(("link", "target"), [("output", "../elsewhere"), ("output/x", "../../elsewhere/x")])
def test_nothing_is_written_through_a_link(offering, link, target):
    cli = offering("output/x")
    cli.write({"elsewhere/x": "mine"})
    (cli.folder / "got" / link).parent.mkdir(parents=True)
    (cli.folder / "got" / link).symlink_to(target)
    assert f"got/{link} is a link" in cli.refusal("download", RUN["id"], "got")
    assert contents(cli.folder / "elsewhere") == {"x": "mine"}


def test_wrong_bytes_replace_nothing(offering):
    cli = offering("model/x", body=b"wrong")
    cli.write({"model/x": "mine"})
    assert "model/x: The server did not send" in cli.refusal("download", RUN["id"], ".")
    assert contents(cli.folder) == {"model/x": "mine"}


def test_a_folder_in_the_way_is_named(offering):
    cli = offering("model/x")
    cli.write({"model/x/y": "mine"})
    assert "model/x: Is a directory" in cli.refusal("download", RUN["id"], ".")
    assert contents(cli.folder) == {"model/x/y": "mine"}
