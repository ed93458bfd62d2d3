import os
import signal
import socket
import subprocess

import pytest

from tests.support.server import Server


@pytest.mark.slow
def test_ctrl_c_while_an_environment_is_prepared_ends_without_a_traceback(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as silent_index:
        index = {"PIP_INDEX_URL": f"http://127.0.0.1:{silent_index.getsockname()[1]}", "no_proxy": "*"}
        server = Server(tmp_path / "home", cache=tmp_path / "cache", env=index)
        with subprocess.Popen(
            [server.program, "up", "--home", server.home, "--port", "0", "--prepare", "scikit-learn"],
            env=server.env,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            process_group=0,
        ) as process:
            assert process.stdout.readline().startswith("Installing")
            os.killpg(process.pid, signal.SIGINT)
            errors = process.communicate(timeout=60)[1]
    assert (process.returncode, errors.strip()) == (130, "Interrupted.")
