"""What production refuses, and what its log leaves out. None of it needs a service."""

import json
import logging
import subprocess
import sys

import pytest

from accounts.credentials import new_credential
from runyard_server.logs import JsonFormatter, TextFormatter
from runyard_server.production import COMMANDS, unsafe_settings
from tests.support.server import BIN, inherited_variables

SAFE = {
    "RUNYARD_SECRET_KEY": "k3VvZ0c1mJ8yQe2hR7tXw9LpA4sDf6GbN5uHi0oTzCE=",
    "RUNYARD_ENCRYPTION_KEY": "q7+Lr2/xV9mB4nC1zK8jH5gF3dS6aP0oI2uY7tR4eWw=",
    "RUNYARD_PUBLIC_URL": "https://runyard.test",
    "RUNYARD_DATABASE_URL": "postgres://runyard:hunter2@127.0.0.1:5432/runyard",
    "RUNYARD_REDIS_URL": "redis://:hunter2@127.0.0.1:6379/0",
    "RUNYARD_STORAGE_URL": "s3://bucket",
}


def record(message, exc_info=None):
    return logging.LogRecord("library", logging.ERROR, __file__, 1, message, None, exc_info)


def server_command(*words, env):
    command = [BIN / "runyard-server", *words]
    return subprocess.run(command, env=inherited_variables() | env, capture_output=True, text=True)


@pytest.mark.parametrize("command", COMMANDS)
def test_every_missing_setting_is_named_at_once_and_no_key_is_made_up(command, tmp_path):
    result = server_command(command, env={"RUNYARD_HOME": str(tmp_path)})
    assert result.returncode == 1
    assert [line.split(":")[0].strip() for line in result.stderr.splitlines()[1:]] == list(SAFE)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("SECRET_KEY", "hunter2", "shorter than 32"),
        ("SECRET_KEY", "CHANGE-ME-to-something-long-and-random", "placeholder"),
        ("SECRET_KEY", "ab" * 30, "placeholder"),
        ("ENCRYPTION_KEY", "0123456789abcdef" * 4, "not 32 bytes"),
        ("ENCRYPTION_KEY", "A" * 43 + "=", "placeholder"),
        ("PUBLIC_URL", "runyard.test", "a scheme and a host"),
        ("PUBLIC_URL", "https://runyard.test/app", "a scheme and a host"),
        ("PUBLIC_URL", "https://runyard.test:port", "a scheme and a host"),
        ("PUBLIC_URL", "https://me:hunter2@runyard.test", "a scheme and a host"),
        ("PUBLIC_URL", "https://[::1", "a scheme and a host"),
        ("PUBLIC_URL", "https://0.0.0.0:8000", "no host that can be reached"),
        ("PUBLIC_URL", "http://runyard.test", "RUNYARD_ALLOW_HTTP=true"),
        ("DATABASE_URL", "sqlite:////srv/db", "SQLite"),
        ("DATABASE_URL", "mysql://me:hunter2@db/runyard", "not the address"),
        ("DATABASE_URL", "postgres://me:hunter2/x@db/runyard", "Percent-encode"),
        ("DATABASE_URL", "postgres://me:hunter2@db", "not the address"),
        ("DATABASE_URL", "postgres://me@db/runyard", "no password"),
        ("DATABASE_URL", "postgres:///runyard?host=db", "no password"),
        ("REDIS_URL", "redis://redis:6379/0", "no password"),
        ("REDIS_URL", "redis://:hunter2#@redis/0", "Percent-encode"),
        ("STORAGE_URL", "/srv/files", "neither a bucket nor a folder"),
    ],
)
def test_unsafe_value_is_refused_without_being_shown(name, value, cause):
    (problem,) = unsafe_settings(SAFE | {f"RUNYARD_{name}": value})
    assert problem.field == f"RUNYARD_{name}"
    assert cause in str(problem)
    assert "hunter2" not in str(problem)


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"RUNYARD_PUBLIC_URL": "http://10.0.0.5:8000/", "RUNYARD_ALLOW_HTTP": "true"},
        {"RUNYARD_PUBLIC_URL": "https://[fd00::1]:8443"},
        {"RUNYARD_ENCRYPTION_KEY": SAFE["RUNYARD_ENCRYPTION_KEY"] + "\n"},
        {"RUNYARD_DATABASE_URL": "postgres://me@%2Frun%2Fpostgresql/runyard"},
        {"RUNYARD_DATABASE_URL": "postgresql://me@db/runyard", "PGPASSWORD": "hunter2"},
        {"RUNYARD_REDIS_URL": "unix:///run/redis.sock"},
        {"RUNYARD_STORAGE_URL": "file:///mnt/shared"},
    ],
)
def test_safe_settings_pass(changes):
    assert list(unsafe_settings(SAFE | changes)) == []


@pytest.mark.parametrize(
    ("words", "env", "cause"),
    [
        (["web"], {"RUNYARD_LOG_FORMAT": "xml"}, "json or text"),
        (["web", "--port", "70000"], {}, "Cannot listen"),
        (["worker", "--concurrency", "0"], {}, "at least 1"),
        (["setup", "--admin-email", "nobody"], {}, "not an email address"),
        (["up"], {"RUNYARD_DATABASE_URL": "db.sqlite3"}, "postgres://"),
        (["up"], {"RUNYARD_REDIS_URL": "localhost:6379"}, "redis://"),
    ],
)
def test_bad_option_is_explained(words, env, cause, tmp_path):
    files = {"RUNYARD_HOME": str(tmp_path), "RUNYARD_STORAGE_URL": tmp_path.as_uri()}
    result = server_command(*words, env=SAFE | files | env)
    assert (result.returncode, "Traceback" in result.stderr, cause in result.stderr) == (1, False, True)


@pytest.mark.parametrize("formatter", [JsonFormatter(), TextFormatter()])
@pytest.mark.parametrize(
    "text",
    [
        "redis://:{}@redis:6379/0",
        "https://s3.test/bucket/key?X-Amz-Signature={}&part=1",
        "Authorization: Bearer {}",
    ],
)
def test_secret_that_a_library_quotes_stays_out_of_the_log(formatter, text):
    secret, credential = "SeCrEt" * 4, new_credential()
    try:
        raise ValueError(f"{text.format(secret)} at /invitation/{credential}")
    except ValueError as error:
        line = formatter.format(record(str(error), sys.exc_info()))
    assert ("ValueError" in line, secret in line, credential in line) == (True, False, False)


def test_json_entry_is_one_line_whatever_the_message_holds():
    line = JsonFormatter().format(record('a\n"b" \udcff'))
    assert "\n" not in line
    assert json.loads(line)["message"] == 'a\n"b" ?'
