"""Runs what docker-compose.yml resolves to as plain processes, as no test has a Docker engine.

Each service gets a loopback address and a folder of its own, in place of its network and its mounts.
"""

import json
import os
import pwd
import re
import secrets
import shutil
import subprocess
import tempfile
from graphlib import TopologicalSorter
from pathlib import Path

from tests.support.server import BIN, eventually

ROOT = Path(__file__).parents[2]
PATH = f"{BIN}{os.pathsep}{os.environ['PATH']}"


def make_env(folder):
    return subprocess.run([ROOT / "deploy/make-env.sh"], cwd=folder, capture_output=True, text=True)


def validate(folder, **variables):
    """With the .env in `folder`, and `variables` over it."""
    files = ["--file", ROOT / "docker-compose.yml", "--project-directory", folder]
    command = ["docker-compose", *files, "config", "--format", "json"]
    env = {"PATH": PATH, "HOME": str(folder), **variables}
    return subprocess.run(command, env=env, capture_output=True, text=True)


def resolve(folder, **variables):
    done = validate(folder, **variables)
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)["services"]


class Containers:
    def __init__(self, services):
        self.services, self.processes = services, {}
        network = f"127.{1 + secrets.randbelow(254)}.0"
        self.addresses = {name: f"{network}.{number}" for number, name in enumerate(services, 1)}
        # SeaweedFS also makes sockets in the real /tmp, named by its ports.
        self._port_shift = 2000 + secrets.randbelow(10_000)

    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="runyard-compose-"))
        self.folder.chmod(0o755)
        return self

    def __exit__(self, *failure):
        self.down()
        shutil.rmtree(self.folder)

    def up(self):
        """Each service waits for just what its `depends_on` names."""
        needs = {name: service.get("depends_on", {}) for name, service in self.services.items()}
        for name in TopologicalSorter(needs).static_order():
            for other, need in needs[name].items():
                if need["condition"] == "service_healthy":
                    self._wait_until_healthy(other)
                elif need["condition"] == "service_completed_successfully":
                    assert self.processes[other].wait() == 0, self.output(other)
            self._start(name)
        for name, service in self.services.items():
            if "healthcheck" in service:
                self._wait_until_healthy(name)

    def down(self):
        """As `docker compose down`: only volumes are left."""
        for name in reversed(list(self.processes)):
            self.stop(name)
            shutil.rmtree(self.folder / name / "tmp")
        self.processes.clear()

    def stop(self, name):
        self.processes[name].terminate()
        return self.processes[name].wait()

    def execute(self, name, *words):
        command = [self._swapped(name, word) for word in words]
        return subprocess.run(command, **self._place(name), capture_output=True, text=True)

    def is_healthy(self, name):
        form, *words = self.services[name]["healthcheck"]["test"]
        assert form == "CMD"
        return self.execute(name, *words).returncode == 0

    def environment(self, name):
        variables = self.services[name].get("environment", {})
        return {variable: self._swapped(name, value) for variable, value in variables.items()}

    def output(self, name):
        return (self.folder / f"{name}.log").read_text()

    def _wait_until_healthy(self, name):
        def is_healthy():
            assert self.processes[name].poll() is None, self.output(name)
            return self.is_healthy(name)

        eventually(is_healthy)

    def _swapped(self, name, text):
        text = re.sub(r"\b(0\.0\.0\.0|127\.0\.0\.1)\b", self.addresses[name], text)
        for other, service in self.services.items():
            text = re.sub(rf"(?<=[/@]){other}(?=:\d)", self.addresses[other], text)
            for port in service.get("ports", ()):
                published = f"//localhost:{port['published']}"
                text = text.replace(published, f"//{self.addresses[other]}:{port['target']}")
        text = re.sub(r"\b(8080|8333|8888|9333)\b", lambda port: str(int(port[0]) + self._port_shift), text)
        mounts = "|".join(self._mounts(name))
        return re.sub(rf"(^|=)({mounts})(?=/|$)", rf"\1{self.folder / name}\2", text)

    def _mounts(self, name):
        return ["/tmp", *(volume["target"] for volume in self.services[name].get("volumes", ()))]

    def _place(self, name):
        place = {"cwd": self.folder / name / "tmp", "env": {"PATH": PATH, **self.environment(name)}}
        place["env"]["HOME"] = str(place["cwd"])
        if name == "postgres":
            place["env"]["PGDATA"] = self._swapped(name, "/var/lib/postgresql/18/docker")
            if os.geteuid() == 0:  # PostgreSQL refuses root
                nobody = pwd.getpwnam("nobody")
                place |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        return place

    def _start(self, name):
        place = self._place(name)
        for mount in self._mounts(name):
            folder = Path(self._swapped(name, mount))
            folder.mkdir(parents=True, exist_ok=True)
            os.chown(folder, place.get("user", -1), place.get("group", -1))
        if name == "postgres":
            self._make_database(place)
        entrypoint = ["weed"] if name == "s3" else []
        command = [*entrypoint, *(self._swapped(name, word) for word in self.services[name]["command"])]
        with (self.folder / f"{name}.log").open("w") as output:
            self.processes[name] = subprocess.Popen(command, **place, stdout=output, stderr=output)

    def _make_database(self, place):
        """What the entrypoint of PostgreSQL's image does when its volume is empty."""
        env, data = place["env"], Path(place["env"]["PGDATA"])
        assert data.is_relative_to(self.folder), "PostgreSQL's data would not be on a volume"
        if data.exists():
            return
        (place["cwd"] / "password").write_text(env["POSTGRES_PASSWORD"])
        options = f"-U {env['POSTGRES_USER']} --pwfile password -A scram-sha-256 --locale C.UTF-8 --no-sync"
        subprocess.run(["initdb", *options.split()], **place, check=True)
        statement = f"CREATE DATABASE {env['POSTGRES_DB']}\n"
        subprocess.run(["postgres", "--single", "postgres"], **place, input=statement, text=True, check=True)
        with (data / "postgresql.conf").open("a") as settings:
            settings.write(f"listen_addresses '{self.addresses['postgres']}'\nunix_socket_directories ''\n")
        (data / "pg_hba.conf").write_text("host all all all scram-sha-256\n")
