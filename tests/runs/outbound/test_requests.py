"""Only servers that these tests start on loopback are ever asked."""

import socket
import ssl
import subprocess
import time
from ipaddress import ip_address, ip_network

import httpx
import pytest

from runs.models.outbound import AllowedRange
from runs.outbound import requests
from runs.outbound.ranges import Unreached, is_allowed
from tests.support.receiver import Receiver, receiver

__all__ = ["receiver"]

pytestmark = pytest.mark.django_db


def send(url, seconds=30):
    return requests.send("POST", httpx.URL(url), {}, b"hello", seconds=seconds)


@pytest.fixture
def allowed():
    AllowedRange.objects.create(network="127.0.0.1/32")


@pytest.fixture
def resolving(monkeypatch):
    """`resolving(first, second, …)` are the addresses that each look-up of a .test name finds."""
    remaining, real = [], socket.getaddrinfo

    def look_up(host, *arguments, **options):
        if not host.endswith(".test"):
            return real(host, *arguments, **options)
        return [(2, 1, 6, "", (each, 0)) for each in remaining.pop(0)]

    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    return lambda *answers: remaining.extend(answers)


@pytest.mark.parametrize(
    ("address", "network", "verdict"),
    [
        ("10.2.3.4", "10.2.0.0/16", True),
        ("10.3.3.4", "10.2.0.0/16", False),
        ("93.184.0.1", "0.0.0.0/0", True),
        ("fd00::1", "fc00::/7", True),
        ("::ffff:10.2.3.4", "10.0.0.0/8", True),
        *(
            (each, "0.0.0.0/0", False)
            for each in ("127.0.0.1", "10.2.3.4", "169.254.1.1", "100.64.0.1", "224.0.0.1")
        ),
        *(
            (each, "::/0", False)
            for each in ("::1", "fe80::1", "::ffff:127.0.0.1", "64:ff9b::a02:304", "2002:a02:304::")
        ),
        ("169.254.1.1", "169.0.0.0/8", False),
        ("0.0.0.0", "0.0.0.0/8", False),
    ],
)
def test_verdict(address, network, verdict):
    assert is_allowed(ip_address(address), [ip_network(network)]) is verdict


@pytest.mark.parametrize("networks", [[], ["0.0.0.0/0", "::/0", "127.0.0.2/32"]])
@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "2130706433", "[::ffff:127.0.0.1]"])
def test_nothing_is_sent_outside_the_ranges(receiver, networks, host):
    AllowedRange.objects.bulk_create(AllowedRange(network=each) for each in networks)
    with pytest.raises(Unreached, match="may not send"):
        send(f"http://{host}:{receiver.server_port}")
    assert receiver.requests == []


def test_address_that_was_checked_is_the_one_used(allowed, receiver, resolving, monkeypatch):
    with Receiver() as proxy:
        monkeypatch.setenv("ALL_PROXY", proxy.url)
        resolving(["127.0.0.2", "127.0.0.1"], ["127.0.0.2"])
        url = f"http://collector.test:{receiver.server_port}"
        assert send(url).status == 200
        with pytest.raises(Unreached, match="may not send"):
            send(url)
    assert ([f"http://{each.headers['Host']}" for each in receiver.requests], proxy.requests) == ([url], [])


def test_redirect_is_not_followed_and_a_long_reply_is_cut(allowed, receiver):
    receiver.answer(307, bytes(10**6), {"Location": f"{receiver.url}/next"})
    reply = send(receiver.url)
    assert (reply.status, len(reply.body), len(receiver.requests)) == (307, requests.MAX_REPLY_BYTES, 1)


def test_peer_that_trickles_meets_the_deadline(allowed, receiver):
    def trickle(request):
        request.wfile.write(b"HTTP/1.1 200 OK\r\nEndless: ")
        while request.wfile.write(b"x"):
            time.sleep(0.01)

    receiver.reply = trickle
    with pytest.raises(Unreached, match="did not answer in time"):
        send(receiver.url, seconds=0.2)


def test_certificate_must_be_the_names(allowed, resolving, tmp_path, monkeypatch):
    pem = tmp_path / "collector.pem"
    subject = "-subj /CN=collector.test -addext subjectAltName=DNS:collector.test"
    command = f"openssl req -x509 -newkey ed25519 -nodes {subject} -keyout {pem} -out {pem}.crt"
    subprocess.run(command.split(), check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(f"{pem}.crt", pem)
    monkeypatch.setenv("SSL_CERT_FILE", f"{pem}.crt")
    monkeypatch.setattr(requests, "_certificates", requests._certificates.__wrapped__)
    with Receiver(tls) as secure:
        resolving(["127.0.0.1"], ["127.0.0.1"])
        assert send(f"https://collector.test:{secure.server_port}").status == 200
        with pytest.raises(Unreached, match="certificate"):
            send(f"https://other.test:{secure.server_port}")


@pytest.mark.parametrize(
    ("typed", "stored"),
    [
        (" 10.2.0.0/16 ", "10.2.0.0/16"),
        ("FD00::1", "fd00::1/128"),
        ("10.2.3.4/16", None),
        ("example.com", None),
    ],
)
def test_range_is_stored_exactly_or_refused(api, instance_admin, typed, stored):
    response = api(instance_admin).post("/api/v1/allowed-ranges", {"network": typed})
    assert (response.status_code, response.json().get("network")) == (201 if stored else 400, stored)
