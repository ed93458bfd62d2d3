"""Real PostgreSQL and Redis servers, from the programs on PATH."""

import os
import pwd
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

import psycopg
import redis

from tests.support.server import eventually

HOST = os.environ.get("RUNYARD_TEST_HOST", "127.0.0.1")


def reserve_port(host):
    """While this socket is open, a server can listen on its port and no outgoing connection takes it."""
    holder = socket.socket()
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind((host, 0))
    return holder


def new_database(server_url, template="template1"):
    name = f"runyard_{secrets.token_hex(6)}"
    with psycopg.connect(server_url, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name} TEMPLATE {template}")
    return urlsplit(server_url)._replace(path=f"/{name}").geturl()


def _program(name):
    path = shutil.which(name)
    assert path, f"{name} is not on PATH"
    return path


class _Service:
    def __init__(self, host=HOST):
        self.host, self.password, self.process = host, secrets.token_hex(16), None
        self._account = {}

    def __enter__(self):
        self._port_holder = reserve_port(self.host)
        self.port = self._port_holder.getsockname()[1]
        self.folder = Path(tempfile.mkdtemp(prefix="runyard-service-"))
        try:
            self._prepare()
            return self.start()
        except BaseException:
            self.__exit__()
            raise

    def __exit__(self, *failure):
        self.stop()
        self._port_holder.close()
        shutil.rmtree(self.folder)

    def _prepare(self):
        pass

    def start(self):
        with (self.folder / "output").open("a") as output:
            self.process = subprocess.Popen(
                self._command(), cwd=self.folder, stdout=output, stderr=output, **self._account
            )

        def answers():
            assert self.process.poll() is None, self.output()
            with suppress(psycopg.OperationalError, redis.ConnectionError):
                self._ping()
                return True

        eventually(answers)
        return self

    def stop(self):
        """As in a crash: nothing is saved on the way out."""
        if self.process:
            self.process.send_signal(self._CRASH)
            self.process.wait()

    def restart(self):
        self.stop()
        self.start()

    def output(self):
        return (self.folder / "output").read_text()


class Postgres(_Service):
    _CRASH = signal.SIGQUIT  # ends every backend with no checkpoint, so the next start replays the log

    def __init__(self, host=HOST, *, durable=True):
        super().__init__(host)
        self.durable = durable

    @property
    def url(self):
        return f"postgres://runyard:{self.password}@{self.host}:{self.port}/postgres"

    def new_database(self):
        return new_database(self.url)

    def _prepare(self):
        (self.folder / "password").write_text(self.password)
        if os.geteuid() == 0:  # PostgreSQL refuses root
            nobody = pwd.getpwnam("nobody")
            self._account = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            for path in (self.folder, self.folder / "password"):
                os.chown(path, nobody.pw_uid, nobody.pw_gid)
        options = "-D data -U runyard --pwfile password -A scram-sha-256 -E UTF8 --locale C.UTF-8 --no-sync"
        made = subprocess.run(
            [_program("initdb"), *options.split()], cwd=self.folder, capture_output=True, **self._account
        )
        assert made.returncode == 0, made.stderr.decode()
        (self.folder / "data/pg_hba.conf").write_text("host all all all scram-sha-256\n")

    def _command(self):
        settings = {"listen_addresses": self.host, "unix_socket_directories": "", "max_connections": 300}
        if not self.durable:
            settings |= {"fsync": "off", "synchronous_commit": "off", "full_page_writes": "off"}
        options = [f"--{name}={value}" for name, value in settings.items()]
        return [_program("postgres"), "-D", "data", "-p", str(self.port), *options]

    def _ping(self):
        psycopg.connect(self.url).close()


class Redis(_Service):
    _CRASH = signal.SIGKILL

    @property
    def url(self):
        return f"redis://:{self.password}@{self.host}:{self.port}/0"

    def client(self):
        return redis.Redis.from_url(self.url)

    def flush(self):
        with self.client() as client:
            client.flushall()

    def _command(self):
        options = ["--bind", self.host, "--port", str(self.port), "--requirepass", self.password]
        return [_program("redis-server"), *options, "--save", ""]

    def _ping(self):
        with self.client() as client:
            client.ping()
