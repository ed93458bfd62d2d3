"""The server's end of an agent's channel."""

import socket
from collections.abc import Mapping
from typing import Any

from django.utils.crypto import salted_hmac

from compute.backends import backend_for
from compute.backends.base import Unreachable
from runs.lifecycle.workloads import handle_of
from runs.models import Replica
from runyard.agent.channel.protocol import ChannelError, call

__all__ = ["ChannelError", "channel_settings", "open_channel"]


def open_channel(replica: Replica, request: Mapping[str, Any]) -> socket.socket:
    """A blocking socket, once the agent has accepted. Any failure is a ChannelError with a clause as its text.

    After `{"kind": "connect", "port": N}` the stream is raw; after `{"kind": "run", ...}` it carries frames.
    """
    attempt = replica.attempt
    if attempt.ended_at or replica.ended_at or replica.exit_report:
        raise ChannelError("the replica has ended")
    if not replica.channel_port:
        raise ChannelError("the replica is still starting")
    try:
        backend = backend_for(attempt.run.launched_group.cluster)
        link = backend.connect(handle_of(attempt), replica.rank, replica.channel_port)
        return call(link, _key_of(replica), replica.rank, request)
    except (OSError, Unreachable) as error:
        raise ChannelError(getattr(error, "strerror", None) or str(error)) from error


def channel_settings(replica: Replica) -> dict[str, Any]:
    """For the agent's assignment."""
    return {"key": _key_of(replica), "rank": replica.rank, "listens_to_network": False}


def _key_of(replica: Replica) -> str:
    return salted_hmac("runyard.channel", replica.attempt_id, algorithm="sha256").hexdigest()
