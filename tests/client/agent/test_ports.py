"""This process stands for the agent, so its children are the job and it is itself a stranger."""

import os
import socket
import subprocess
import sys
from contextlib import contextmanager

import pytest

from runyard.agent.ports import assign_ports, open_port

SERVE = """
import socket, sys
listener = socket.create_server((sys.argv[1], int(sys.argv[2])), reuse_port=True)
print(listener.getsockname()[1], flush=True)
while True:
    listener.accept()[0].sendall(b"job")
"""


@pytest.fixture(autouse=True)
def _own_variables(monkeypatch):
    monkeypatch.setattr(os, "environ", dict(os.environ))


@contextmanager
def job(port=0, address="127.0.0.1"):
    command = [sys.executable, "-I", "-S", "-c", SERVE, address, str(port)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            yield int(process.stdout.readline())
        finally:
            process.kill()


def test_the_job_is_found_on_its_declared_number():
    with job() as port:
        assign_ports([port], shares_network=True)
        with open_port(port) as link:
            assert link.recv(3) == b"job"


def test_a_stranger_on_the_declared_number_is_passed_over():
    with socket.create_server(("127.0.0.1", 0)) as stranger:
        port = stranger.getsockname()[1]
        assign_ports([port], shares_network=True)
        with pytest.raises(ConnectionRefusedError, match=f"RUNYARD_PORT_{port}"):
            open_port(port)
        with job(os.environ[f"RUNYARD_PORT_{port}"]), open_port(port) as link:
            assert link.recv(3) == b"job"


def test_a_port_that_a_stranger_shares_is_refused():
    with job() as port, socket.create_server(("127.0.0.1", port), reuse_port=True):
        assign_ports([port], shares_network=True)
        with pytest.raises(ConnectionRefusedError):
            open_port(port)


def test_with_a_network_of_its_own_the_job_keeps_its_numbers():
    assign_ports([8888], shares_network=False)
    assert os.environ["RUNYARD_PORT_8888"] == os.environ["JUPYTER_PORT"] == "8888"
