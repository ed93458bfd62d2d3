"""Stands in for `ssh HOST COMMAND` where the host is a replica. Any other host is left to the real one."""

from __future__ import annotations

import getopt
import os
import re
import shlex
import sys
from functools import partial

from runyard.agent.channel.caller import converse, write_all
from runyard.agent.channel.directory import Directory
from runyard.agent.channel.peers import is_replicas_own
from runyard.agent.channel.protocol import receive_frame, send_frame

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NoReturn

OPTIONS = "1246AaCfGgKkMNnqsTtVvXxYyB:b:c:D:E:e:F:I:i:J:L:l:m:O:o:P:p:Q:R:S:W:w:"
FAILURE = 255


def main(directory_file: str) -> NoReturn:
    directory = Directory(directory_file)
    try:
        before, rest = getopt.getopt(sys.argv[1:], OPTIONS)
        after, words = getopt.getopt(rest[1:], OPTIONS)  # Horovod gives some after the host.
    except getopt.GetoptError as error:
        _hand_over(str(error))
    host = rest[0].rpartition("@")[2] if rest else ""
    if not (peer := directory.find(host)):
        known = ", ".join(each["name"] for each in directory.peers) or "none, until the command begins"
        _hand_over(f"{host!r} is not among the replicas that can be reached from here: {known}")
    # Without a command, a shell reads one from stdin.
    script = _without_own_variables(" ".join(words)) or 'exec "$0" -s'
    stdin = None if ("-n", "") in before + after else 0
    try:
        link = directory.start(peer, script, {})
    except OSError as error:
        _fail(str(error))
    try:
        os._exit(converse(partial(send_frame, link), partial(receive_frame, link), stdin, write_all))
    except OSError as error:
        _fail(f"the command on {peer['name']} was cut off: {error.strerror or error}")


def _without_own_variables(script: str) -> str:
    """With Gloo, horovodrun spells out every variable of the launcher before the command."""
    if "HOROVOD_RANK=" in script:
        for name in filter(is_replicas_own, os.environ):
            script = re.sub(f" {name}={re.escape(shlex.quote(os.environ[name]))}(?= )", "", script)
    return script


def _hand_over(reason: str) -> NoReturn:
    for folder in os.get_exec_path():
        real = os.path.join(folder, "ssh")
        if not folder.endswith("/input/mpi/bin") and os.path.isfile(real) and os.access(real, os.X_OK):
            os.execv(real, [real, *sys.argv[1:]])
    _fail(reason)


def _fail(reason: str) -> NoReturn:
    write_all(2, f"ssh: {reason}.\n".encode(errors="replace"))
    os._exit(FAILURE)
