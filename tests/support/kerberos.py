"""A real MIT Kerberos realm on loopback, from the programs beside `kinit`."""

import base64
import os
import shutil
import socket
import subprocess
import sys
from contextlib import closing, suppress
from pathlib import Path

from tests.support.server import eventually
from tests.support.services import reserve_port

REALM = "RUNYARD.TEST"
_CONFIGURATION = """\
[libdefaults]
default_realm = {realm}
dns_lookup_kdc = false
[realms]
{realm} = {{
database_name = {folder}/database
key_stash_file = {folder}/stash
kdc_listen = {address}
kdc_tcp_listen = {address}
}}
"""
_ACCEPT = """
import ctypes as c, sys
class Buffer(c.Structure):
    _fields_ = [("length", c.c_size_t), ("value", c.c_char_p)]
token, minor, context = sys.stdin.buffer.read(), c.c_uint(), c.c_void_p()
given, answer = c.byref(Buffer(len(token), token)), c.byref(Buffer())
accept = c.CDLL(sys.argv[1]).gss_accept_sec_context
status = accept(c.byref(minor), c.byref(context), None, given, None, None, None, answer, None, None, None)
sys.exit(status != 0)
"""


class Kdc:
    def __init__(self, folder):
        assert shutil.which("kinit"), "kinit is not on PATH"
        self.folder, self.prefix = folder, Path(shutil.which("kinit")).parent.parent
        with closing(reserve_port("127.0.0.1")) as holder:
            self.port = holder.getsockname()[1]
        self.address, settings = f"127.0.0.1:{self.port}", folder / "krb5.conf"
        settings.write_text(_CONFIGURATION.format(realm=REALM, folder=folder, address=self.address))
        self.env = {
            "PATH": f"{self.prefix}/sbin:{os.environ['PATH']}",
            **dict.fromkeys(("KRB5_CONFIG", "KRB5_KDC_PROFILE"), str(settings)),
            "KRB5_KTNAME": str(folder / "HTTP"),
            "KRB5RCACHEDIR": str(folder),
        }

    def keytab(self, principal):
        """In Base64. A second one for a principal replaces its key."""
        path = self.folder / principal.partition("/")[0]
        path.unlink(missing_ok=True)
        for query in (f"addprinc -randkey {principal}", f"ktadd -k {path} {principal}"):
            self._run("kadmin.local", "-p", "admin", "-q", query)
        return base64.encodebytes(path.read_bytes()).decode()

    def accepts(self, token):
        """As the service HTTP/localhost."""
        command = [sys.executable, "-c", _ACCEPT, self.prefix / "lib/libgssapi_krb5.so.2"]
        return subprocess.run(command, input=token, env=self.env).returncode == 0

    def _run(self, *command):
        done = subprocess.run(command, env=self.env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr

    def _listens(self):
        assert self.process.poll() is None
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
            return True

    def __enter__(self):
        self._run("kdb5_util", "create", "-s", "-P", "only for this test")
        self.keytab("HTTP/localhost")
        self.process = subprocess.Popen(["krb5kdc", "-n"], env=self.env)
        eventually(self._listens)
        return self

    def __exit__(self, *failure):
        self.process.kill()
        self.process.wait()
