"""The ASGI application on the origins of jobs' ports. Nothing of the platform is served there."""

import asyncio
from contextlib import suppress
from typing import Any
from urllib.parse import parse_qsl, quote, urlencode

from django.conf import settings
from django.template.loader import render_to_string

from accounts.errors import Forbidden, NotFound, Refused
from runs.ports.destination import destination_of, on_thread, until_refused
from runs.ports.headers import APART, Headers, Visit, cookie_name
from runs.ports.http import relay_request
from runs.ports.opening import ENTRANCE
from runs.ports.origins import Port, is_for_ports, port_at, scheme
from runs.ports.passes import NoPass, Pass, cookie_for, pass_in, redeem
from runs.ports.sockets import relay_socket

RETRY_SECONDS = 3
_HEADINGS = {
    401: "Not signed in",
    403: "Not allowed",
    404: "Not found",
    410: "The run has ended",
    502: "No answer",
    503: "Not ready yet",
}
_OWN_PAGE = [(b"cache-control", b"no-store"), (b"x-content-type-options", b"nosniff"), *APART]


def is_for_proxy(scope: Any) -> bool:
    return any(name == b"host" and is_for_ports(value.decode("latin-1")) for name, value in scope["headers"])


async def serve_port(scope: Any, receive: Any, send: Any) -> None:
    visit = Visit(scope)
    port = port_at(visit.header("host"))
    try:
        if port is None:
            raise NotFound.because("No run's port has this address.")
        if scope["path"] == ENTRANCE and visit.method == "GET" and not visit.is_socket:
            await _enter(visit, port, send)
        elif visit.is_from_another_origin:
            raise Forbidden.because("Only this port's own pages may use it.")
        else:
            await _relay(visit, _pass_of(visit, port), receive, send)
    except Refused as refused:
        if isinstance(refused, NoPass) and port and visit.is_page_load:
            await _redirect(send, f"{port.link}?{urlencode({'next': visit.target})}")
        else:
            await _refuse(visit, port, refused, send)


async def _enter(visit: Visit, port: Port, send: Any) -> None:
    query = dict(parse_qsl(visit.scope["query_string"].decode("latin-1")))
    # With the origin before it, no path can lead to another host.
    onward = f"{visit.origin}/{quote(query.get('next', '').removeprefix('/'), safe='%/?&=+:@!$,;*()[]')}"
    if held := await on_thread(redeem, query.get("ticket", ""), port):
        with suppress(Refused):  # the next page says why
            (await destination_of(held)).note_use()
        secure = "; Secure" if scheme() == "https" else ""
        cookie = f"{cookie_name()}={cookie_for(held)}; Path=/; HttpOnly; SameSite=Lax{secure}"
        await _redirect(send, onward, (b"set-cookie", cookie.encode()))
    elif visit.is_page_load:
        await _redirect(send, onward)  # which takes an earlier cookie, or else leads to the platform
    else:
        raise NoPass.because("This link has expired or has been used.", cure="Open the port again.")


def _pass_of(visit: Visit, port: Port) -> Pass:
    for name, pair in visit.cookies:
        if name == cookie_name() and (held := pass_in(pair.partition("=")[2], port)):
            return held
    raise NoPass.because("This port is open only to members of its project.", cure=f"Go to {port.link}")


async def _relay(visit: Visit, held: Pass, receive: Any, send: Any) -> None:
    relay = relay_socket if visit.is_socket else relay_request
    relaying = asyncio.create_task(relay(visit, await destination_of(held), receive, send))
    guarding = asyncio.create_task(until_refused(held))
    try:
        done, _ = await asyncio.wait((relaying, guarding), return_when=asyncio.FIRST_COMPLETED)
        for task in done:
            task.result()
    finally:
        relaying.cancel()
        guarding.cancel()


async def _redirect(send: Any, location: str, *more: tuple[bytes, bytes]) -> None:
    headers = [(b"location", location.encode("latin-1")), (b"referrer-policy", b"no-referrer"), *more]
    await _reply(send, "http", 303, headers, "")


async def _refuse(visit: Visit, port: Port | None, refused: Refused, send: Any) -> None:
    waits = refused.status == 503
    headers = [(b"retry-after", b"%d" % RETRY_SECONDS)] if waits else []
    if visit.is_page_load:
        context = {
            "heading": _HEADINGS.get(refused.status, "That did not work"),
            "problems": refused.problems,
            "port": port,
            "platform": settings.PUBLIC_URL,
            "retry_seconds": RETRY_SECONDS if waits else None,
        }
        kind = b"text/html; charset=utf-8"
        text: str = render_to_string("runs/ports/notice.html", context)
    else:
        kind, text = b"text/plain; charset=utf-8", f"{refused}\n"
    protocol = "websocket.http" if visit.is_socket else "http"
    await _reply(send, protocol, refused.status, [*headers, (b"content-type", kind)], text)


async def _reply(send: Any, protocol: str, status: int, headers: Headers, text: str) -> None:
    body = text.encode()
    headers = [*headers, *_OWN_PAGE, (b"content-length", b"%d" % len(body))]
    with suppress(OSError):  # the browser has left
        await send({"type": f"{protocol}.response.start", "status": status, "headers": headers})
        await send({"type": f"{protocol}.response.body", "body": body})
