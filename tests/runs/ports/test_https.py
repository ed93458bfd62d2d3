"""Ports as production serves them: behind a TLS proxy, by several web processes."""

import re
from urllib.parse import urlsplit

import pytest

from tests.server.test_production import MAKE_A_GROUP, WEBS, visitor
from tests.support.server import eventually
from tests.support.stack import Stack

pytestmark = [pytest.mark.stack, pytest.mark.full]

PUBLIC = "https://runyard.test"
ADDRESSES = {"RUNYARD_PUBLIC_URL": PUBLIC, "RUNYARD_PORTS_URL": "https://*.ports.runyard.test"}


def get(stack, url, *cookies):
    with visitor(stack) as proxy:
        at = urlsplit(url)
        return proxy.get(f"{at.path}?{at.query}", headers={"Host": at.netloc, "Cookie": "; ".join(cookies)})


def host_cookie(reply, name):
    """As a browser would send it back. It takes the prefix only on these terms."""
    [line] = (each for each in reply.headers.get_list("Set-Cookie") if each.startswith(f"__Host-{name}="))
    pair, *attributes = line.split("; ")
    assert {"Secure", "Path=/"} <= set(attributes) and "domain=" not in line.lower()
    return pair


def test_any_web_process_knows_a_ticket_and_a_cookie(tmp_path):
    with Stack(tmp_path, ADDRESSES, workers=0) as stack:
        stack.manage("shell", "-c", MAKE_A_GROUP)
        stack.http.headers["Host"] = "runyard.test"
        run = stack.launch("true", ports=[8888])
        session = host_cookie(get(stack, stack.sign_in_link()), "runyard_session")
        page = get(stack, f"{PUBLIC}/runs/{run}", session)
        headers = {
            "Host": "runyard.test",
            "Origin": PUBLIC,
            "Cookie": f"{session}; {host_cookie(page, 'runyard_csrf')}",
            "X-CSRFToken": re.search(r'"X-CSRFToken": "(\w+)"', page.text)[1],  # where its scripts find it
        }
        with visitor(stack, headers=headers) as proxy:
            link = proxy.post(f"/api/v1/runs/{run}/ports/8888/open").raise_for_status().json()["url"]
        entry, origin = get(stack, link), f"https://{run}-8888.ports.runyard.test/"
        assert entry.headers["Location"] == origin
        cookie = host_cookie(entry, "runyard_port")
        assert get(stack, origin, cookie.removeprefix("__Host-")).status_code == 401

        for gone in WEBS:
            stack.kill(gone)
            assert get(stack, link).status_code == 401
            assert f"is {stack.run(run)['state']}" in get(stack, origin, cookie).text
            stack.start(gone)
            eventually(lambda gone=gone: stack.probe(gone, "/readyz").is_success)
