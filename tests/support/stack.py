"""Production's processes on real PostgreSQL and Redis, driven through the API."""

import base64
import json
import secrets
import subprocess
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx
from prometheus_client.parser import text_string_to_metric_families

from tests.support.server import BIN, Api, eventually, inherited_variables
from tests.support.services import HOST, Postgres, Redis, reserve_port


def new_keys():
    names = ("RUNYARD_SECRET_KEY", "RUNYARD_ENCRYPTION_KEY")
    return {name: base64.b64encode(secrets.token_bytes(32)).decode() for name in names}


class Stack(Api):
    """Its API calls are the first instance admin's.

    `env` is laid over the variables of every process; unless it names S3, files go in a shared folder.
    `commands` replaces the words of "setup", "web", "worker" or "beat", such as
    `{"worker": ["runyard-server", "worker", "--concurrency", "2"]}`. The stack adds its addresses last.
    """

    def __init__(self, folder, env=None, webs=2, workers=2, commands=None):
        self.folder, self._env, self._commands = Path(folder), env or {}, commands or {}
        self.names = [*(f"web-{n}" for n in range(webs)), *(f"worker-{n}" for n in range(workers)), "beat"]
        self.processes = {}

    def __enter__(self):
        self.folder.mkdir(parents=True, exist_ok=True)
        with ExitStack() as parts:
            self.postgres, self.redis = parts.enter_context(Postgres()), parts.enter_context(Redis())
            self.port, *ports = (
                parts.enter_context(reserve_port(HOST)).getsockname()[1] for _ in range(len(self.names) + 1)
            )
            self._metrics_ports = dict(zip(self.names, ports, strict=True))
            self.url = f"http://{HOST}:{self.port}"
            self.env = {
                **inherited_variables(),
                **new_keys(),
                "RUNYARD_PUBLIC_URL": self.url,
                "RUNYARD_ALLOW_HTTP": "true",
                "RUNYARD_DATABASE_URL": self.postgres.new_database(),
                "RUNYARD_REDIS_URL": self.redis.url,
                "RUNYARD_STORAGE_URL": (self.folder / "files").as_uri(),
                **self._env,
            }
            parts.callback(self._kill_all)
            assert self._spawn("setup").wait() == 0, self.output("setup")
            admin = json.loads((self.folder / "setup/admin.json").read_text())
            self.token, self.project = admin["token"], admin["project"]
            super().__init__(self.url, self.token)
            parts.callback(self.http.close)
            self.start(*self.names)
            self._parts = parts.pop_all()
        return self

    def __exit__(self, *failure):
        """Ends the processes and services, but no run: stop those first."""
        self._parts.close()

    def _kill_all(self):
        for name in self.processes:
            self.kill(name)

    def _spawn(self, name):
        role = name.partition("-")[0]
        words = [word for word in self._commands.get(role, [role]) if word != "runyard-server"]
        if role == "web":
            words += ["--host", HOST, "--port", str(self.port)]
        if role != "setup":
            words += ["--metrics-host", HOST, "--metrics-port", str(self._metrics_ports[name])]
        with (self.folder / f"{name}.log").open("a") as output:
            self.processes[name] = subprocess.Popen(
                [BIN / "runyard-server", *words],
                env=self.env | {"RUNYARD_HOME": str(self.folder / name)},
                cwd=self.folder,
                stdout=output,
                stderr=output,
            )
        return self.processes[name]

    def start(self, *names):
        """Returns when each is alive, whether or not PostgreSQL and Redis are."""
        for name in names:
            assert name not in self.processes or self.processes[name].poll() is not None, f"{name} is running"
            self._spawn(name)
        for name in names:
            eventually(lambda name=name: self._is_alive(name))

    def _is_alive(self, name):
        assert self.processes[name].poll() is None, self.output(name)
        with suppress(httpx.TransportError):
            return self.probe(name, "/livez").is_success

    def kill(self, name):
        self.processes[name].kill()
        self.processes[name].wait()

    def output(self, name):
        """Of all its lives."""
        return (self.folder / f"{name}.log").read_text()

    def probe(self, name, path):
        """A response from the process's metrics port."""
        return self.http.get(f"http://{HOST}:{self._metrics_ports[name]}{path}")

    def metric(self, name, sample, **labels):
        """The sum of the process's samples that have these labels."""
        families = text_string_to_metric_families(self.probe(name, "/metrics").text)
        samples = (each for family in families for each in family.samples if each.name == sample)
        return sum(each.value for each in samples if labels.items() <= each.labels.items())

    def manage(self, *words):
        """What another `runyard-server` command prints."""
        env = self.env | {"RUNYARD_HOME": str(self.folder / "manage")}
        done = subprocess.run([BIN / "runyard-server", *words], env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def sign_in_link(self, *email):
        return self.manage("sign-in-link", *email)
