import os
import shlex
import subprocess
import sys
import textwrap
import time

import pytest

from runyard.agent.bundle import build_zipapp
from tests.client.agent.fake_server import TOKEN, FakeServer


class Agent:
    """The real zipapp, in a process of its own."""

    def __init__(self, server, root):
        self.server = server
        self.root = root
        self.code, self.output, self.spool = root / "code", root / "output", root / "agent/spool"
        (root / "agent.pyz").write_bytes(build_zipapp())
        self.arguments = [sys.executable, "-I", "-S", str(root / "agent.pyz")]
        self.environment = {
            "PATH": os.environ["PATH"],
            "RUNYARD_AGENT_TOKEN": TOKEN,
            "RUNYARD_AGENT_DIR": str(root / "agent"),
            "RUNYARD_CODE_DIR": str(self.code),
            "RUNYARD_OUTPUT_DIR": str(self.output),
            "RUNYARD_MODEL_DIR": str(root / "model"),
            "RUNYARD_PARAMS_FILE": str(root / "config/parameters.json"),
        }
        self.process = None

    @staticmethod
    def python(source):
        """A command that runs `source` with no installed packages, and with `wait_for(name)` defined."""
        preamble = (
            "import os, sys, time\n"
            "def wait_for(name):\n"
            "    while not os.path.exists(name): time.sleep(0.005)\n"
        )
        return shlex.join([sys.executable, "-S", "-c", preamble + textwrap.dedent(source)])

    def start(self, command, **assignment):
        self.server.assignment = {
            "protocol": 1,
            "command": command,
            "bootstrap": None,
            "pip": [],
            "env": {},
            "secrets": {},
            "parameters": {},
            "stop_grace": 60,
            "has_code": bool(self.server.code),
            "restore": [],
            **assignment,
        }
        environment = {"RUNYARD_AGENT_URL": self.server.url, **self.environment}
        self.process = subprocess.Popen(self.arguments, env=environment, cwd=self.root)

    def wait(self):
        return self.process.wait(timeout=60)

    def run(self, command, **assignment):
        self.start(command, **assignment)
        return self.wait()

    def release(self, name):
        (self.code / name).touch()

    def wait_until(self, condition):
        deadline = time.monotonic() + 30
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.005)


@pytest.fixture
def server():
    fake = FakeServer()
    fake.start()
    yield fake
    fake.stop()


@pytest.fixture
def agent(server, tmp_path):
    agent = Agent(server, tmp_path)
    yield agent
    if agent.process and agent.process.poll() is None:
        # A refused token makes it end its descendants too.
        server.intercept = lambda route, body: (401, {})
        try:
            agent.process.wait(timeout=10)
        finally:
            agent.process.kill()
