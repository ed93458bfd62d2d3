"""Git's smart HTTP protocol, in the first version, which every server speaks."""

from __future__ import annotations

import base64
import http.client
import re
import urllib.error
import urllib.request
from collections.abc import Iterator
from typing import Any
from urllib.parse import urljoin, urlsplit

from .common import TIMEOUT, Failed, Progress, cause_of, some_of

_SERVICE = "git-upload-pack"
_DISCOVERY = f"/info/refs?service={_SERVICE}"
_MAX_REDIRECTS = 5
_FILES, _ERROR = b"\1", b"\3"  # the channels of a reply


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """urllib would hand the token to whichever host a reply names."""

    def redirect_request(self, *details: Any, **more: Any) -> None:
        return None


class Remote:
    def __init__(self, url: str, token: str) -> None:
        self._url, self._home, self._token = url.rstrip("/"), urlsplit(url)[:2], token
        self.refs: dict[str, str] = {}  # a tag names the commit that it tags
        self._abilities: list[str] = []
        self._discover()

    def commit_of(self, ref: str) -> str:
        if not self.refs:
            raise Failed("The repository is empty.")
        if re.fullmatch(r"[0-9a-fA-F]{40}", ref):
            return ref.lower()
        for name in (ref or "HEAD", f"refs/tags/{ref}", f"refs/heads/{ref}"):
            if name in self.refs:
                return self.refs[name]
        known = some_of([name.split("/", 2)[2] for name in self._branches_and_tags()])
        lack = f"no branch or tag {ref}" if ref else "no default branch"
        raise Failed(f"The repository has {lack}. Name one of {known}, or a commit by all of its 40 digits.")

    def pack_with(self, commit: str) -> Iterator[bytes]:
        """Without history, unless the server hands out that commit only as a part of it."""
        by_name = commit in self.refs.values() or "allow-reachable-sha1-in-want" in self._abilities
        wanted = [commit] if by_name else sorted({self.refs[name] for name in self._branches_and_tags()})
        lines = [f"want {each}" for each in wanted]
        options = ("multi_ack_detailed", "side-band-64k", "no-progress", "shallow")
        lines[0] += "".join(f" {option}" for option in options if option in self._abilities)
        if by_name and "shallow" in self._abilities:
            lines.append("deepen 1")
        body = "".join(f"{len(line) + 5:04x}{line}\n" for line in lines) + "00000009done\n"
        progress = Progress()
        try:
            with self._open(f"/{_SERVICE}", body.encode()) as reply:
                for packet in _packets(reply):
                    if packet.startswith(_FILES):
                        progress.advance(len(packet))
                        yield packet[1:]
                    elif packet.startswith((_ERROR, b"ERR ")):
                        said = packet[1 if packet.startswith(_ERROR) else 4 :].decode(errors="replace")
                        raise Failed(f"The git server refused: {said[:300].strip()}")
        except urllib.error.HTTPError as error:
            raise Failed(f"The git server answered status {error.code} when asked for {commit}.") from None

    def _branches_and_tags(self) -> list[str]:
        return [name for name in self.refs if name.startswith(("refs/heads/", "refs/tags/"))]

    def _discover(self) -> None:
        with self._follow() as reply:
            if reply.headers.get_content_type() != f"application/x-{_SERVICE}-advertisement":
                raise Failed(f"{self._url} is not a git repository. Give the address that git clone takes.")
            for packet in _packets(reply):
                line, _, abilities = packet.decode(errors="replace").rstrip("\n").partition("\0")
                self._abilities += abilities.split()
                if found := re.fullmatch(r"([0-9a-f]{40}) (HEAD|refs/.+?)(\^\{\})?", line):
                    self.refs[found[2]] = found[1]
        if "object-format=sha256" in self._abilities:
            raise Failed("The repository names its objects by SHA-256, which an import cannot read.")

    def _follow(self) -> http.client.HTTPResponse:
        for _ in range(_MAX_REDIRECTS):
            try:
                return self._open(_DISCOVERY)
            except urllib.error.HTTPError as error:
                onward = urljoin(self._url + _DISCOVERY, error.headers.get("Location", "/"))
                if not (onward.endswith(_DISCOVERY) and onward.startswith(("https:", f"{self._home[0]}:"))):
                    raise Failed(self._refusal(error.code)) from None
                self._url = onward[: -len(_DISCOVERY)]
        raise Failed("The git server keeps redirecting.")

    def _refusal(self, status: int) -> str:
        if status in (401, 403):
            if self._token:
                return (
                    f"The git server refused the token (status {status}). Check that it may read {self._url}."
                )
            return f"{self._url} is private, or does not exist (status {status}). Give a token as a secret."
        if status == 404:
            return f"There is no repository at {self._url}, or it is private (status 404)."
        return f"The git server answered status {status} for {self._url}."

    def _open(self, route: str, body: bytes | None = None) -> http.client.HTTPResponse:
        headers = {"User-Agent": "git/2 (Runyard)"}  # Some servers tell git from a browser by this.
        if body:
            headers["Content-Type"] = f"application/x-{_SERVICE}-request"
            headers["Accept"] = f"application/x-{_SERVICE}-result"
        if self._token and urlsplit(self._url)[:2] == self._home:
            login = self._token if ":" in self._token else f"oauth2:{self._token}"
            headers["Authorization"] = f"Basic {base64.b64encode(login.encode()).decode()}"
        opener = urllib.request.build_opener(_NoRedirects)
        try:
            request = urllib.request.Request(self._url + route, body, headers)
            reply: http.client.HTTPResponse = opener.open(request, timeout=TIMEOUT)
        except urllib.error.HTTPError:
            raise
        except (OSError, http.client.HTTPException) as error:
            raise Failed(f"{self._url} cannot be reached from the replica: {cause_of(error)}.") from None
        return reply


def _packets(reply: http.client.HTTPResponse) -> Iterator[bytes]:
    try:
        while header := reply.read(4):
            if (length := int(header, 16)) > 4:
                yield reply.read(length - 4)
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise Failed(f"The git server's answer broke off: {cause_of(error)}.") from None
