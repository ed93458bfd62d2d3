import hashlib
import os
import socket
from contextlib import suppress

import psutil
import pytest

from compute.backends.base import Unreachable
from compute.backends.kubernetes.api import Api
from compute.backends.kubernetes.forwarding import forward
from compute.backends.kubernetes.kubeconfig import self_contained
from tests.support.server import eventually

pytestmark = pytest.mark.stack

ECHO = """
import socket
listener = socket.create_server(("127.0.0.1", 7000))
print("listening")
while True:
    with listener.accept()[0] as link:
        try:
            while data := link.recv(1 << 20):
                link.sendall(data)
        except OSError:
            pass
"""


def test_a_forward_waits_for_its_reader_loses_nothing_and_leaves_nothing(cluster, cluster_server):
    run = cluster_server.launch("exec python echo.py", files={"echo.py": ECHO})
    cluster_server.wait_for_line(run, "listening")
    (pod,) = (each["metadata"] for each in cluster.objects_of(run, "pods"))
    api = Api("test", self_contained(cluster.kubeconfig))
    with forward(api, pod["namespace"], pod["name"], 7001) as unheard:
        assert unheard.recv(1) == b""

    with forward(api, pod["namespace"], pod["name"], 7000) as link:
        while_open = psutil.Process().num_fds()
        block, sent, count = os.urandom(2**20), hashlib.sha256(), 0
        link.settimeout(1)
        with suppress(TimeoutError):
            while count < 2**29:
                taken = link.send(block)
                sent.update(block[:taken])
                count += taken
        assert 0 < count < 2**29, "with nothing read, it must stop taking more"
        link.settimeout(None)
        assert hashlib.sha256(link.recv(count, socket.MSG_WAITALL)).digest() == sent.digest()
    eventually(lambda: psutil.Process().num_fds() <= while_open - 3)  # the pair's two, and the tunnel's

    with pytest.raises(ConnectionRefusedError):
        forward(api, pod["namespace"], "no-such-pod", 7000)
    with pytest.raises(Unreachable, match="status 422"):  # the admission policy, before the pod is looked for
        forward(api, "default", "no-such-pod", 7000)
