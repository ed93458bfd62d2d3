"""One request to an allowed address: no proxy, no redirect, and a bound on its time and on its reply."""

import asyncio
import ssl
from collections.abc import Mapping
from contextlib import aclosing
from dataclasses import dataclass
from functools import cache

import httpx
from django.db import connection

from accounts.errors import Refused
from runs.outbound.ranges import Unreached, allowed_addresses, allowed_networks

MAX_REPLY_BYTES = 64 * 1024
_CONNECT_SECONDS = 5


@dataclass(frozen=True)
class Reply:
    status: int
    headers: Mapping[str, str]
    body: bytes  # its beginning, if it is long


def checked_url(text: str, field: str = "url") -> httpx.URL:
    """For the moment at which a member saves an address. `send` checks again each time."""
    try:
        url = httpx.URL(text.strip())
        is_web = url.scheme in ("http", "https") and url.host and 0 < (url.port or 1) < 2**16
    except (httpx.InvalidURL, UnicodeError):
        is_web = False
    if not is_web:
        raise Refused.because("This is not a web address.", field=field, cure="Begin it with https://.")
    if url.userinfo:
        raise Refused.because("An address is shown to others, so it cannot hold a password.", field=field)
    try:
        allowed_addresses(url.raw_host.decode(), allowed_networks())
    except Unreached as why:
        raise Refused.because(str(why), field=field) from None
    return url


def send(method: str, url: httpx.URL, headers: Mapping[str, str], body: bytes, *, seconds: float) -> Reply:
    """Raises Unreached. A redirect is returned as any other reply is."""
    networks = allowed_networks()
    if connection.vendor != "sqlite" and not connection.in_atomic_block:
        connection.close()  # back to its pool, which a slow peer must not drain
    addresses = allowed_addresses(url.raw_host.decode(), networks)
    try:
        # httpx's own timeouts are for each read, so a peer that trickles would never meet them.
        return asyncio.run(asyncio.wait_for(_exchange(method, url, headers, body, addresses), seconds))
    except (TimeoutError, httpx.TimeoutException):
        raise Unreached(f"{url.host} did not answer in time.") from None
    except httpx.ConnectError as error:
        raise Unreached(f"Cannot connect to {url.host}: {str(error).rstrip('.') or 'it hung up'}.") from None
    except (httpx.HTTPError, OSError) as error:
        # Not its text, which may quote a header of ours or the bytes of a service that is not HTTP.
        raise Unreached(f"The exchange with {url.host} broke off ({type(error).__name__}).") from None


async def _exchange(
    method: str, url: httpx.URL, headers: Mapping[str, str], body: bytes, addresses: list[str]
) -> Reply:
    request = httpx.Request(
        method,
        url.copy_with(host=addresses[0]),
        headers={"User-Agent": "Runyard", **headers, "Host": url.netloc.decode()},
        content=body,
        # The certificate must be the name's.
        extensions={"sni_hostname": url.raw_host.decode(), "timeout": {"connect": _CONNECT_SECONDS}},
    )
    try:
        async with httpx.AsyncHTTPTransport(verify=_certificates()) as transport:
            response, content = await transport.handle_async_request(request), b""
            async with aclosing(response):
                async for piece in response.aiter_raw():
                    if len(content := content + piece) >= MAX_REPLY_BYTES:
                        break
            return Reply(response.status_code, response.headers, content[:MAX_REPLY_BYTES])
    except (httpx.ConnectError, httpx.ConnectTimeout):
        if len(addresses) == 1:
            raise
    return await _exchange(method, url, headers, body, addresses[1:])


@cache
def _certificates() -> ssl.SSLContext:
    return httpx.create_ssl_context()  # SSL_CERT_FILE and SSL_CERT_DIR name a private authority
