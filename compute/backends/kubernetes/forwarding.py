"""A connection to a pod's port, through the API server's port-forward.

The official client's own takes a thread for each connection, and buffers without limit. Here one thread
carries all of a process's connections, and each side waits for the other.
"""

import asyncio
import os
import socket
import ssl
import threading
from contextlib import suppress
from functools import cache, lru_cache
from typing import Any

from websockets import Subprotocol
from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import InvalidStatus, WebSocketException

from compute.backends.kubernetes.api import Api

PROTOCOL = Subprotocol("v4.channel.k8s.io")
DATA = b"\x00"  # a message's first byte is its channel; the other one carries an error
PIECE = 256 * 1024
OPEN_SECONDS = 15
CLOSE_SECONDS = 60  # for the pod to take what is still on its way

_starting = threading.Lock()
_carrying: set[asyncio.Task[None]] = set()  # a loop holds its tasks only weakly


def forward(api: Api, namespace: str, pod: str, port: int) -> socket.socket:
    """To the pod's loopback. Closing the socket frees all; the protocol cannot close one direction alone.

    Raises ConnectionRefusedError if the pod is gone, and Unreachable. If nothing listens, the socket ends.
    """
    path = f"/api/v1/namespaces/{namespace}/pods/{pod}/portforward?ports={port}"
    with _starting:
        loop = _loop()
    return asyncio.run_coroutine_threadsafe(_open(api, path), loop).result()


@cache
def _loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="port-forward", daemon=True).start()
    return loop


os.register_at_fork(after_in_child=_loop.cache_clear)


async def _open(api: Api, path: str) -> socket.socket:
    configuration: Any = api.configuration
    try:
        tunnel = await connect(
            "ws" + configuration.host.removeprefix("http").rstrip("/") + path,
            subprotocols=[PROTOCOL],
            additional_headers={
                each["key"]: each["value"] for each in configuration.auth_settings().values() if each["value"]
            },
            proxy=configuration.proxy or None,
            compression=None,
            open_timeout=OPEN_SECONDS,
            close_timeout=CLOSE_SECONDS,
            ping_timeout=None,  # an answer queues behind data that nobody is reading yet
            **_tls(api),
        )
    except InvalidStatus as refusal:
        status = refusal.response.status_code
        if status == 403:
            raise api.outage(
                "Runyard's account may not forward ports: apply deploy/rbac.yaml again"
            ) from None
        if status in (400, 404):
            raise ConnectionRefusedError("The pod is not running.") from None
        raise api.outage(f"it answers a port-forward with status {status}") from None
    except (OSError, WebSocketException) as error:
        raise api.outage(f"a port-forward failed ({error or 'no answer'})") from None
    theirs, ours = socket.socketpair()
    ours.setblocking(False)
    task = asyncio.create_task(_carry(tunnel, ours))
    _carrying.add(task)
    task.add_done_callback(_carrying.discard)
    return theirs


@lru_cache(maxsize=32)
def _tls(api: Api) -> dict[str, Any]:
    configuration = api.configuration
    if not configuration.host.startswith("https:"):
        return {}
    context = ssl.create_default_context(cafile=configuration.ssl_ca_cert)
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # many clusters' own authorities fail it
    if not configuration.verify_ssl:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    if configuration.cert_file:
        context.load_cert_chain(configuration.cert_file, configuration.key_file)
    name = configuration.tls_server_name
    return {"ssl": context, "server_hostname": name} if name else {"ssl": context}


async def _carry(tunnel: ClientConnection, ours: socket.socket) -> None:
    with ours:
        receiving = asyncio.create_task(_from_pod(tunnel, ours))
        await _to_pod(tunnel, ours)
        with suppress(OSError):
            ours.shutdown(socket.SHUT_RD)  # a caller that is still writing must not wait for ever
        await tunnel.close()
        await receiving


async def _to_pod(tunnel: ClientConnection, ours: socket.socket) -> None:
    loop = asyncio.get_running_loop()
    with suppress(OSError, WebSocketException):
        while data := await loop.sock_recv(ours, PIECE):
            await tunnel.send(DATA + data)


async def _from_pod(tunnel: ClientConnection, ours: socket.socket) -> None:
    loop = asyncio.get_running_loop()
    with suppress(WebSocketException):
        for _channel in range(2):  # each begins by naming the port
            await tunnel.recv()
        while (message := await tunnel.recv(decode=False)).startswith(DATA):
            with suppress(OSError):  # the caller has left, but the close comes behind this data
                await loop.sock_sendall(ours, memoryview(message)[1:])
    with suppress(OSError):
        ours.shutdown(socket.SHUT_RDWR)
