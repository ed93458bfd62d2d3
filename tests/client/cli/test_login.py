import json
import stat
import subprocess
import sys

import pytest

from runyard.cli.credentials import server_address
from runyard.cli.errors import Failure

ME = {"email": "a@example.com", "projects": [{"path": "lab/vision"}, {"path": "lab/speech"}]}


def test_login_from_the_servers_file_serves_later_commands(stranger, server):
    assert server.project in stranger("login", "--from", server.home / "admin.json").stdout
    assert stat.S_IMODE(stranger.saved.stat().st_mode) == 0o600
    assert "digits" in [each["slug"] for each in stranger.json("store", "list")["results"]]
    assert "Handwritten digits" in stranger("store", "list").stdout


def test_the_token_is_asked_for_and_not_shown(stranger, server):
    screen = stranger.at_terminal("login", f"{server.url}/sign-in", on=[("Token:", f"{server.token}\n")])
    assert "Settings > Tokens" in screen and server.token not in screen
    assert json.loads(stranger.saved.read_text())["token"] == server.token


def test_one_of_several_projects_is_chosen(stranger, stand_in):
    url = stand_in(lambda request: (200, ME)).url
    assert "--project: lab/vision, lab/speech" in stranger.refusal("login", url, "--token", "t")
    assert not stranger.saved.exists()
    stranger("login", url, answer="t\n2\n")
    assert json.loads(stranger.saved.read_text())["project"] == "lab/speech"


def test_the_saved_token_never_goes_to_another_address(stranger, stand_in):
    home, other = stand_in(lambda request: (200, ME)), stand_in(lambda request: (200, {}))
    stranger("login", home.url, "--token", "saved", "--project", "vision")
    assert "RUNYARD_TOKEN" in stranger.refusal("runs", env={"RUNYARD_URL": other.url})
    assert other.requests == []
    stranger.refusal("runs", env={"RUNYARD_URL": other.url, "RUNYARD_TOKEN": "given"})
    assert [each.headers["Authorization"] for each in other.requests] == ["Bearer given"]
    assert "vision" not in other.requests[0].path


def test_the_option_outranks_the_variable_and_that_the_file(stranger, stand_in):
    home = stand_in(lambda request: (200, ME | {"results": [], "next": None}))
    stranger("login", home.url, "--token", "saved", "--project", "vision")
    stranger("runs", env={"RUNYARD_URL": f"{home.url}/"})
    stranger("runs", env={"RUNYARD_PROJECT": "variable"})
    stranger("runs", "--project", "option", env={"RUNYARD_PROJECT": "variable"})
    for request, project in zip(home.requests[1:], ("lab%2Fvision", "variable", "option"), strict=True):
        assert f"project={project}&" in request.path


def test_without_credentials_nothing_is_contacted(stranger, stand_in):
    http = stand_in(lambda request: (200, {}))
    assert "runyard login" in stranger.refusal("runs", env={"RUNYARD_URL": http.url})
    assert http.requests == []


def test_a_login_that_fails_names_the_cause_and_saves_nothing(stranger, server, stand_in, dead_url):
    website = stand_in(lambda request: (200, b"<html>"))
    stranger.write({"admin.json": "[]"})
    assert "unknown or revoked" in stranger.refusal("login", server.url, "--token", "ry_wrong")
    assert f"Cannot reach the server at {dead_url}" in stranger.refusal("login", dead_url, "--token", "t")
    assert "not answer like a Runyard server" in stranger.refusal("login", website.url, "--token", "t")
    assert "admin.json is not JSON with a url" in stranger.refusal("login", "--from", "admin.json")
    assert "gone.json: No such file" in stranger.refusal("login", "--from", "gone.json")
    assert not stranger.saved.exists()


@pytest.mark.parametrize(
    ("typed", "address"),
    [
        ("localhost:8000", "http://localhost:8000"),
        ("[::1]:8000/", "http://[::1]:8000"),
        ("localhost.example.com", "https://localhost.example.com"),
        (" HTTPS://Yard.example.com/api/v1/\n", "https://yard.example.com"),
        ("https://me:secret@yard.example.com:443/runs/1", "https://yard.example.com"),
    ],
)
def test_an_address_is_read_as_people_type_it(typed, address):
    assert server_address(typed) == address


@pytest.mark.parametrize("typed", ["ftp://host", "http://", "http://host:port", "http://host:70000", "a b"])
def test_what_is_no_address_is_refused(typed):
    with pytest.raises(Failure, match="not the address"):
        server_address(typed)


def test_start_up_loads_neither_the_commands_nor_the_server():
    script = "import sys, runyard.cli.app; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert "typer" in loaded and not loaded & {"httpx", "pathspec", "django"}
