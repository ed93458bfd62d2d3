"""Copies of an empty, migrated database. Migrating one takes longer than most tests of a server do."""

import fcntl
import hashlib
import os
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path

import psycopg

from tests.support.services import new_database

ROOT = Path(__file__).parents[2]
FILE = "runyard.sqlite3"


@cache
def _name():
    sources = sorted([*ROOT.glob("*/migrations/*.py"), *ROOT.glob("platform/*/migrations/*.py")])
    return "migrated_" + hashlib.sha256(b"".join(map(Path.read_bytes, sources))).hexdigest()[:16]


@contextmanager
def _in_turn(cache):
    cache.mkdir(parents=True, exist_ok=True)
    with (cache / "migrated.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def _migrate(url):
    with tempfile.TemporaryDirectory() as home:
        env = {**os.environ, "RUNYARD_HOME": home, "RUNYARD_DATABASE_URL": url}
        env.pop("DJANGO_SETTINGS_MODULE", None)
        subprocess.run(
            [Path(sys.executable).with_name("runyard-server"), "migrate", "-v0"], env=env, check=True
        )


def migrated_home(home, cache):
    original = cache / f"{_name()}.sqlite3"
    with _in_turn(cache):
        if not original.exists():
            with tempfile.TemporaryDirectory() as folder:
                _migrate(f"sqlite:///{folder}/{FILE}")
                _copy(Path(folder, FILE), original)
        home.mkdir(mode=0o700, parents=True)
        _copy(original, home / FILE)


def _copy(source, target):
    with closing(sqlite3.connect(source)) as reading, closing(sqlite3.connect(target)) as writing:
        reading.backup(writing)


def migrated_database(server_url, cache):
    with _in_turn(cache), psycopg.connect(server_url, autocommit=True) as connection:
        if not connection.execute("SELECT 1 FROM pg_database WHERE datname = %s", [_name()]).fetchone():
            _migrate(url := new_database(server_url))
            connection.execute(f"ALTER DATABASE {url.rpartition('/')[2]} RENAME TO {_name()}")
        return new_database(server_url, template=_name())
