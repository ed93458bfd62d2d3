import json

import pytest

from runyard.cli.logs import tell_of_expiry
from tests.support.receiver import receiver
from tests.support.server import eventually

__all__ = ["receiver"]

pytestmark = pytest.mark.services


def test_search_context_and_saving(cli, server, tmp_path):
    server.wait(run := server.launch("printf 'one\\nTwo\\nKeyError: x\\nfour\\n'"), "succeeded")
    error = json.loads(cli("logs", run, "--status", "--json").stdout)["first_error"]
    assert cli("logs", run, "--search", "two").stdout == f"{error - 1}: Two\n"
    assert not cli("logs", run, "--search", "two", "--match-case", status=1).stdout
    assert cli("logs", run, "--errors").stdout == f"{error}: KeyError: x\n"
    around = f"{error - 1}: Two\n{error}: KeyError: x\n{error + 1}: four\n"
    assert cli("logs", run, "--first-error", "--context", "1").stdout == around
    assert cli("logs", run, "--line", str(error), "--context", "1").stdout == around
    assert "Lines expire" in cli("logs", run, "--status").stdout
    cli("logs", run, "-o", tmp_path / "run.log")
    assert (tmp_path / "run.log").read_text().endswith("one\nTwo\nKeyError: x\nfour\n")
    for flags, why in {
        ("--line", "999"): "has no line 999",
        ("--follow", "--errors"): "do not go together",
        ("-o", tmp_path / "no" / "run.log"): "No such file",
    }.items():
        assert why in cli.refusal("logs", run, *flags)


def test_retention_and_shipping(cli, server, receiver):
    assert [cli("log-retention", *days).stdout[-9:] for days in (["30"], [], ["15"])][1] == "30 days.\n"
    setting = ("log-destinations", "set", "central", receiver.url, "--header", "Authorization=BEARER")
    cli.env["BEARER"] = "Bearer hunter2"
    assert "may not send" in cli.refusal(*setting)
    cli("outbound", "allow", "127.0.0.1")
    cli(*setting)
    receiver.answer(401, {"message": "who?"})
    server.wait(run := server.launch("echo hello", log_destinations=["central"]), "succeeded")
    eventually(lambda: "It answered 401: who?" in cli("log-destinations", "list").stdout)
    receiver.answer(200)
    cli("log-destinations", "retry", "central")
    eventually(lambda: ", 0 waiting" in cli("logs", run, "--status").stdout)
    assert (receiver.taken[-1], receiver.requests[0].headers["Authorization"]) == ("hello", "Bearer hunter2")
    cli("log-destinations", "delete", "central")
    cli("outbound", "remove", "127.0.0.1")
    assert cli("outbound", "list").stdout == "No range is allowed.\n"


@pytest.mark.parametrize(("lines", "told"), [(2000, "The log has expired."), (2001, "Lines 1 to 2,000 have")])
def test_expiry_is_told_beside_the_lines(capsys, lines, told):
    tell_of_expiry({"lines": lines, "expired_lines": 2000})
    assert capsys.readouterr().err.startswith(told)
