"""Addresses that each allow one request inside one folder of a bucket. Making one contacts nothing."""

import json
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from urllib.parse import quote, urlencode

from accounts.encryption import decrypt
from accounts.errors import Forbidden, Refused
from runs.models.connections import Connection
from runs.s3.connections import BUCKET_IN_HOST
from runs.s3.settings import bucket_address

VALID_SECONDS = 3600
KEYS_PER_PAGE = 1000
READING = {"list": "GET", "get": "GET"}
WRITING = {
    "put": "PUT",
    "delete": "DELETE",
    "begin": "POST",
    "part": "PUT",
    "complete": "POST",
    "abort": "DELETE",
}


@dataclass(frozen=True)
class Folder:
    connection: Connection
    bucket: str
    prefix: str  # empty, or ending in a slash
    is_output: bool = False  # then it can only be written, and otherwise only be read

    @property
    def address(self) -> str:
        return f"s3://{self.bucket}/{self.prefix}"

    def signed(self, action: str, path: str = "", token: str = "", number: int = 0) -> str:
        """`token` continues a listing, or names a multipart upload."""
        from botocore.awsrequest import AWSRequest  # slow to load

        methods = WRITING if self.is_output else READING
        if action not in methods:
            raise Forbidden.because(f"This run may not {action} in {self.address}.")
        # Some servers and proxies resolve dots, which would lead out of the folder.
        if action != "list" and {"", ".", ".."} & set(path.split("/")):
            raise Refused.because(f"{path[:200]!r} is not a plain relative path.", field="path")
        key = "" if action == "list" else self.prefix + path
        query = urlencode(self._query(action, token, number), quote_via=quote)
        request = AWSRequest(methods[action], f"{self._bucket_url}/{quote(key)}?{query}")
        self._signer.add_auth(request)
        return str(request.url)

    def _query(self, action: str, token: str, number: int) -> dict[str, object]:
        match action:
            case "list":
                following = {"continuation-token": token} if token else {}
                page = {"prefix": self.prefix, "max-keys": KEYS_PER_PAGE, **following}
                return {"list-type": 2, "encoding-type": "url", **page}
            case "begin":
                return {"uploads": ""}
            case "part":
                return {"partNumber": number, "uploadId": token}
            case "complete" | "abort":
                return {"uploadId": token}
        return {}

    @cached_property
    def _bucket_url(self) -> str:
        endpoint, region = self.connection.endpoint, self.connection.region
        if BUCKET_IN_HOST in endpoint:
            return endpoint.replace(BUCKET_IN_HOST, f"{self.bucket}.")
        if endpoint:
            return f"{endpoint}/{self.bucket}"
        url = bucket_address(f"s3://{self.bucket}", region)
        # The name of an old bucket, with capitals or underscores, cannot be part of a host's.
        return url if url.startswith("https:") else f"https://s3.{region}.amazonaws.com/{self.bucket}"

    @cached_property
    def _signer(self) -> Any:
        from botocore.auth import S3SigV4QueryAuth
        from botocore.credentials import Credentials

        connection = self.connection
        keys = json.loads(decrypt(connection.keys_ciphertext, f"The connection {connection.name}"))
        credentials = Credentials(keys["access_key"], keys["secret_key"])
        return S3SigV4QueryAuth(credentials, "s3", connection.region, VALID_SECONDS)
