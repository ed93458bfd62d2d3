import time
from urllib.parse import parse_qs, urlsplit

import pytest

from runs.ports.origins import Port, is_for_ports, port_at
from runs.ports.passes import TICKET_SECONDS, NoPass, cookie_for, holder_of, pass_in, redeem
from runyard_server.ports_url import fault_of


@pytest.fixture
def run(admitted_run):
    return admitted_run(ports=[8888])


def ticket_in(response):
    return parse_qs(urlsplit(response["Location"]).query)["ticket"][0]


def test_the_origin_is_the_one_set_or_else_under_localhost(run, member, browser_of, settings):
    browser, link = browser_of(member), f"/runs/{run.pk}/ports/8888"
    through_tunnel = browser.get(link, headers={"Host": "127.0.0.1:9000"})
    assert through_tunnel["Location"].startswith(f"http://{run.pk}-8888.localhost:9000/")
    assert "must set RUNYARD_PORTS_URL" in browser.get(link).text
    settings.PORTS_URL = "https://*.ports.example.net"
    assert browser.get(link)["Location"].startswith(f"https://{run.pk}-8888.ports.example.net/")
    assert browser.get(f"/runs/{run.pk}/ports/22").status_code == 404


def test_only_members_see_the_button(run, member, viewer, browser_of):
    assert ["Open port" in browser_of(each).get(f"/runs/{run.pk}").text for each in (member, viewer)] == [
        True,
        False,
    ]


def test_with_no_sandbox_only_instance_admins_enter(run, member, instance_admin, api, monkeypatch):
    monkeypatch.setattr("compute.backends.local.backend.LocalBackend.restriction", lambda self: "No sandbox.")
    route, host = f"/api/v1/runs/{run.pk}/ports/8888/open", {"Host": "localhost"}
    assert [api(each).post(route, headers=host).status_code for each in (member, instance_admin)] == [
        403,
        200,
    ]


def test_a_ticket_is_good_once_briefly_and_for_one_port(run, member, browser_of, monkeypatch):
    browser, port = browser_of(member), Port(run.pk, 8888)
    link = f"/runs/{run.pk}/ports/8888"
    ticket, late = (ticket_in(browser.get(link, headers={"Host": "localhost"})) for _ in range(2))
    assert [redeem(ticket, Port(run.pk, 6006)), redeem("é", port), pass_in(ticket, port)] == [None] * 3
    held = redeem(ticket, port)
    assert holder_of(pass_in(cookie_for(held), port)) == member
    assert [redeem(each, port) for each in (ticket, f"{ticket}\n", cookie_for(held))] == [None] * 3
    later = time.time() + TICKET_SECONDS + 2
    monkeypatch.setattr(time, "time", lambda: later)
    assert redeem(late, port) is None
    browser.logout()
    with pytest.raises(NoPass):
        holder_of(held)


def test_the_whole_wildcard_is_kept_from_the_platform(settings):
    assert [is_for_ports(each) for each in ("abcdefghjkmn-80.localhost:8000", "runyard.localhost")] == [
        True,
        False,
    ]
    settings.PORTS_URL = "https://*.ports.example.net"
    assert port_at("ABCDEFGHJKMN-80.ports.example.net.:443") == Port("abcdefghjkmn", 80)
    assert (is_for_ports("www.ports.example.net"), port_at("www.ports.example.net")) == (True, None)
    assert not is_for_ports("abcdefghjkmn-80.reports.example.net")


@pytest.mark.parametrize(
    ("ports", "public", "fault"),
    [
        ("https://*.ports.example.com", "https://runyard.example.com", ""),
        ("http://*.ports.example.net:8000", "http://runyard.example.com", ""),
        ("http://*.localhost:8000", "http://localhost:8000", ""),
        ("https://runyard.example.com", "https://runyard.example.com", "must be"),
        ("https://*.example.net/ports", "https://runyard.example.com", "must be"),
        ("https://*.example.com:8443", "https://runyard.example.com", "covers the platform's"),
        ("http://*.example.net", "https://runyard.example.com", "plain http"),
        ("http://*.ports.example.com", "http://runyard.example.com", "shares a domain"),
    ],
)
def test_a_wildcard_must_keep_jobs_apart_from_the_platform(ports, public, fault):
    found = fault_of(ports, public)
    assert fault in found[0] if fault else found is None
