"""For libraries that call outside by default. It needs root, as the test cluster does."""

import ctypes
import os
import subprocess
from contextlib import contextmanager

CLONE_NEWNET = 0x40000000


def _call(name, *arguments):
    if getattr(ctypes.CDLL(None, use_errno=True), name)(*arguments):
        raise OSError(ctypes.get_errno(), f"{name}: {os.strerror(ctypes.get_errno())}")


@contextmanager
def no_way_out():
    """This thread, and the processes that it starts meanwhile, have a loopback of their own and no more."""
    with open("/proc/thread-self/ns/net") as outside:
        _call("unshare", CLONE_NEWNET)
        try:
            subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
            assert not subprocess.run(["ip", "route"], check=True, capture_output=True).stdout
            yield
        finally:
            _call("setns", outside.fileno(), CLONE_NEWNET)
