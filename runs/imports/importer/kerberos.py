"""Trades a keytab for an HDFS delegation token, with the image's kinit and curl."""

from __future__ import annotations

import base64
import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from .common import TIMEOUT, Failed

_CONFIGURATION = """\
[libdefaults]
default_realm = {realm}
dns_canonicalize_hostname = false
rdns = false
[realms]
{realm} = {{
kdc = {kdc}
}}
"""


def delegation_token(url: str, principal: str, keytab: str, kdc: str) -> str:
    """`url` asks for the token. Without `kdc`, the image's configuration or DNS finds one."""
    if missing := [program for program in ("kinit", "curl") if not shutil.which(program)]:
        raise Failed(
            f"Kerberos needs kinit and curl, and this environment lacks {' and '.join(missing)}. "
            "Choose one whose image has them: on Debian, the packages krb5-user and curl."
        )
    realm = principal.partition("@")[2]
    if not realm:
        raise Failed("With a keytab, the user must be a principal with its realm, as in name@EXAMPLE.COM.")
    with tempfile.TemporaryDirectory() as folder:
        environment = {**os.environ, "KRB5CCNAME": f"FILE:{folder}/tickets"}
        Path(folder, "keytab").write_bytes(_decoded(keytab))
        if kdc:
            environment["KRB5_CONFIG"] = f"{folder}/krb5.conf"
            Path(folder, "krb5.conf").write_text(_CONFIGURATION.format(realm=realm, kdc=kdc))
        _run(
            ["kinit", "-k", "-t", f"{folder}/keytab", "--", principal],
            environment,
            "Kerberos refused the login",
        )
        negotiate = ["curl", "--silent", "--show-error", "--fail", "--globoff", "--negotiate", "--user", ":"]
        answer = _run(
            [*negotiate, "--url", url], environment, "The NameNode did not take the Kerberos ticket"
        )
    try:
        return str(json.loads(answer)["Token"]["urlString"])
    except (ValueError, KeyError, TypeError):
        raise Failed(
            "The NameNode gave no delegation token. If it has no Kerberos, give no keytab."
        ) from None


def _decoded(keytab: str) -> bytes:
    try:
        content = base64.b64decode("".join(keytab.split()), validate=True)
    except ValueError:
        content = b""
    if not content.startswith(b"\5"):
        raise Failed("The keytab's secret must hold the file in Base64, as `base64 FILE` prints it.")
    return content


def _run(command: list[str], environment: dict[str, str], failure: str) -> str:
    try:
        done = subprocess.run(
            command, env=environment, capture_output=True, errors="replace", timeout=TIMEOUT
        )
    except subprocess.TimeoutExpired:
        raise Failed(f"{command[0]} got no answer in {TIMEOUT} seconds.") from None
    if done.returncode:
        raise Failed(f"{failure}: {done.stderr.strip()[:500]}")
    return done.stdout
