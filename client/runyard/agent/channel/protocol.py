"""The handshake and the frames, for both ends."""

from __future__ import annotations

import hmac
import json
import os
import socket
import struct

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Mapping

GREETING = b"runyard channel 1\n"
NONCE_BYTES = PROOF_BYTES = 32
PATIENCE = 30.0  # for a handshake and the answer to its request

STDIN, STDOUT, STDERR, EXIT, RESIZE, TAKEN, TERMINATE, ERROR, REQUEST, ANSWER = range(10)
HEADER = struct.Struct("!BI")
SIZE = struct.Struct("!HH")  # rows and columns
MAX_FRAME_BYTES = 1 << 20
CHUNK_BYTES = 1 << 16
# Frames of stdin that may await their TAKEN. So an agent can always read on, and see its caller go.
WINDOW = 16


class ChannelError(OSError):
    """The other end is not the agent that was meant, or it refuses."""


def proof(key: str, rank: int, speaker: str, nonces: bytes) -> bytes:
    """With the rank and the speaker in it, it can be neither passed on nor reflected."""
    return hmac.digest(key.encode(), f"{speaker} {rank} ".encode() + nonces, "sha256")


def call(link: socket.socket, key: str, rank: int, request: Mapping[str, Any]) -> socket.socket:
    """Return `link`, blocking, once the agent has proved itself and accepted the request. Else close it."""
    try:
        link.settimeout(PATIENCE)
        if receive_exactly(link, len(GREETING)) != GREETING:
            raise ChannelError("what answers there is not an agent")
        own = os.urandom(NONCE_BYTES)
        nonces = receive_exactly(link, NONCE_BYTES) + own
        link.sendall(own + proof(key, rank, "caller", nonces))
        if not hmac.compare_digest(receive_exactly(link, PROOF_BYTES), proof(key, rank, "agent", nonces)):
            raise ChannelError("what answers there is not this replica's agent")
        send_frame(link, REQUEST, json.dumps(request).encode())
        kind, reason = receive_frame(link)
        if kind != ANSWER:
            raise ChannelError(reason[:500].decode(errors="replace"))
        link.settimeout(None)
    except BaseException:
        link.close()
        raise
    return link


def frame(kind: int, payload: bytes = b"") -> bytes:
    return HEADER.pack(kind, len(payload)) + payload


def send_frame(link: socket.socket, kind: int, payload: bytes = b"") -> None:
    link.sendall(frame(kind, payload))


def read_header(header: bytes) -> tuple[int, int]:
    kind, size = HEADER.unpack(header)
    if size > MAX_FRAME_BYTES:
        raise ChannelError(f"a frame is over {MAX_FRAME_BYTES:,} bytes")
    return kind, size


def receive_frame(link: socket.socket) -> tuple[int, bytes]:
    kind, size = read_header(receive_exactly(link, HEADER.size))
    return kind, receive_exactly(link, size)


def receive_exactly(link: socket.socket, size: int) -> bytes:
    data = b""
    while len(data) < size:
        if not (more := link.recv(size - len(data))):
            raise ChannelError("the connection was closed")
        data += more
    return data
