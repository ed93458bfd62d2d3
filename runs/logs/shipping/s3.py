"""An archive in S3: an object of JSON lines for each stretch of a log.

botocore only signs. Its client would resolve names, follow redirects and look for credentials by itself.
"""

import gzip
import re
from base64 import b64encode
from collections.abc import Sequence
from datetime import timedelta
from hashlib import md5
from urllib.parse import quote

import httpx
import orjson

from runs.logs.chunks import Line
from runs.logs.shipping import protocol
from runs.logs.shipping.protocol import Carrier, NotTaken, answer, credentials_of
from runs.models import Run
from runs.models.logs import LogDestination
from runs.outbound.requests import send

_FAULT = re.compile(r"<(?:Code|Message)>([^<]*)<")


def object_key(run: Run, lines: Sequence[Line]) -> str:
    """Keys sort in the order of their lines, and one that is written twice gets the same lines."""
    return f"{run.project.path}/{run.pk}/{lines[0].number:012}-{lines[-1].number:012}.jsonl.gz"


def _put(destination: LogDestination, run: Run, lines: Sequence[Line]) -> None:
    from botocore.auth import S3SigV4Auth  # slow to load
    from botocore.awsrequest import AWSRequest
    from botocore.credentials import Credentials

    body = gzip.compress(b"\n".join([*map(orjson.dumps, lines), b""]), 3)
    folder, keys = httpx.URL(destination.url), credentials_of(destination)
    url = folder.copy_with(path=quote(f"{folder.path.rstrip('/')}/{object_key(run, lines)}"))
    headers = {
        "Host": url.netloc.decode(),
        "Content-Type": "application/gzip",
        # A bucket with Object Lock takes nothing without it.
        "Content-MD5": b64encode(md5(body, usedforsecurity=False).digest()).decode(),
    }
    request = AWSRequest("PUT", str(url), headers, body)
    signer = S3SigV4Auth(Credentials(keys["access_key"], keys["secret_key"]), "s3", destination.region)
    signer.add_auth(request)
    reply = send("PUT", url, dict(request.headers.items()), body, seconds=protocol.REQUEST_SECONDS)
    if reply.status != 200:
        said = ": ".join(_FAULT.findall(reply.body.decode(errors="replace")))
        raise NotTaken(answer(destination, reply, said), reply)
    if "ETag" not in reply.headers:
        raise NotTaken("It did not answer as S3 does. Check the address.", reply)


CARRIER = Carrier(_put, most_lines=50_000, most_chars=8 * 2**20, gathering=timedelta(minutes=5))
