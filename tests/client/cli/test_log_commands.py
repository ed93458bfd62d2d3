import json

import pytest
from typer.testing import CliRunner

from runyard.cli.errors import Failure
from runyard.cli.log_commands import app
from runyard.cli.logs import tell_of_expiry
from tests.support.receiver import receiver
from tests.support.server import eventually

__all__ = ["receiver"]

pytestmark = pytest.mark.services


@pytest.fixture
def runyard(server, tmp_path):
    env = {"RUNYARD_URL": server.url, "RUNYARD_TOKEN": server.token, "RUNYARD_PROJECT": server.project}
    runner = CliRunner(env={**env, "XDG_CONFIG_HOME": str(tmp_path), "BEARER": "Bearer hunter2"})
    return lambda *arguments: runner.invoke(app, list(map(str, arguments)), catch_exceptions=False)


def test_search_context_and_saving(runyard, server, tmp_path):
    server.wait(run := server.launch("printf 'one\\nTwo\\nKeyError: x\\nfour\\n'"), "succeeded")
    error = json.loads(runyard("logs", run, "--status", "--json").stdout)["first_error"]
    assert runyard("logs", run, "--search", "two").stdout == f"{error - 1}: Two\n"
    assert runyard("logs", run, "--search", "two", "--match-case").exit_code == 1
    assert runyard("logs", run, "--errors").stdout == f"{error}: KeyError: x\n"
    around = f"{error - 1}: Two\n{error}: KeyError: x\n{error + 1}: four\n"
    assert runyard("logs", run, "--first-error", "--context", 1).stdout == around
    assert runyard("logs", run, "--line", error, "--context", 1).stdout == around
    assert "Lines expire" in runyard("logs", run, "--status").stdout
    runyard("logs", run, "-o", tmp_path / "run.log")
    assert (tmp_path / "run.log").read_text().endswith("one\nTwo\nKeyError: x\nfour\n")
    for flags, why in {
        ("--line", 999): "has no line 999",
        ("--follow", "--errors"): "do not go together",
        ("-o", tmp_path / "no" / "run.log"): "No such file",
    }.items():
        with pytest.raises(Failure, match=why):
            runyard("logs", run, *flags)


def test_retention_and_shipping(runyard, server, receiver):
    assert [runyard("log-retention", *days).stdout[-9:] for days in ([30], [], [15])][1] == "30 days.\n"
    setting = ("log-destinations", "set", "central", receiver.url, "--header", "Authorization=BEARER")
    with pytest.raises(Failure, match="may not send"):
        runyard(*setting)
    runyard("outbound", "allow", "127.0.0.1")
    runyard(*setting)
    receiver.answer(401, {"message": "who?"})
    server.wait(run := server.launch("echo hello", log_destinations=["central"]), "succeeded")
    eventually(lambda: "It answered 401: who?" in runyard("log-destinations", "list").stdout)
    receiver.answer(200)
    runyard("log-destinations", "retry", "central")
    eventually(lambda: ", 0 waiting" in runyard("logs", run, "--status").stdout)
    assert (receiver.taken[-1], receiver.requests[0].headers["Authorization"]) == ("hello", "Bearer hunter2")
    runyard("log-destinations", "delete", "central")
    runyard("outbound", "remove", "127.0.0.1")
    assert runyard("outbound", "list").stdout == "No range is allowed.\n"


@pytest.mark.parametrize(("lines", "told"), [(2000, "The log has expired."), (2001, "Lines 1 to 2,000 have")])
def test_expiry_is_told_beside_the_lines(capsys, lines, told):
    tell_of_expiry({"lines": lines, "expired_lines": 2000})
    assert capsys.readouterr().err.startswith(told)
