import pytest

from runs.logs.shipping.destinations import bucket_address
from runs.logs.shipping.protocol import credentials_of
from runs.models.logs import LogDestination
from runs.models.outbound import AllowedRange

PAGE = "/p/acme/vision/settings/logs"
SECRET = {"Authorization": "Bearer hunter2"}


@pytest.mark.parametrize(
    ("method", "address", "least"),
    [
        ("put", "/api/v1/log-destinations/central?project=acme/vision", "admin"),
        ("delete", "/api/v1/log-destinations/central?project=acme/vision", "admin"),
        ("post", "/api/v1/log-destinations/central/retry?project=acme/vision", "admin"),
        ("post", f"{PAGE}?edit=central", "admin"),
        ("post", f"{PAGE}/destinations/central/retry", "admin"),
        ("post", f"{PAGE}/destinations/central/delete", "admin"),
        ("delete", "/api/v1/allowed-ranges/{}", "instance_admin"),
        ("post", "/settings/outbound/{}/remove", "instance_admin"),
    ],
)
def test_route_serves_only_those_whom_it_should(
    request, destination, loopback_allowed, receiver, api, browser_of, client, method, address, least
):
    def status_for(who):
        caller = (api if "/api/" in address else browser_of)(request.getfixturevalue(who)) if who else client
        body = {"protocol": "otlp", "url": f"{receiver.url}/other"}
        response = getattr(caller, method)(address.format(loopback_allowed.pk), body)
        return 401 if response.get("Location", "").startswith("/sign-in") else response.status_code

    def stored():
        return [*LogDestination.objects.values(), *AllowedRange.objects.values()]

    destination()
    before, lower = stored(), "member" if least == "admin" else "admin"
    hidden = 404 if least == "admin" else 403
    assert [status_for(who) for who in (None, "outsider", "viewer", lower)] == [401, hidden, 403, 403]
    assert stored() == before
    assert status_for(least) in (200, 204, 302) and stored() != before


def test_credentials_are_write_only_and_stay_with_their_address(
    destination, receiver, api, admin, browser_of
):
    shown = [destination(headers=SECRET), destination(all_runs=False), LogDestination.objects.values().get()]
    shown += [
        api(admin).get("/api/v1/log-destinations").text,
        browser_of(admin).get(f"{PAGE}?edit=central").text,
    ]
    assert "hunter2" not in str(shown) and credentials_of(LogDestination.objects.get()) == SECRET
    assert "do not move" in str(destination(url=f"{receiver.url}/other", status=[400]))
    destination(url=f"{receiver.url}/other", headers={})
    assert credentials_of(LogDestination.objects.get()) == {}


@pytest.mark.parametrize(
    ("fields", "field"),
    [
        ({"name": "Two words"}, "name"),
        ({"url": "127.0.0.1:4318"}, "url"),
        ({"url": "http://127.0.0.1:99999"}, "url"),
        ({"url": "http://[::1"}, "url"),
        ({"url": "http://me:hunter2@127.0.0.1"}, "url"),
        ({"url": "http://127.0.0.1/?token=hunter2"}, "url"),
        ({"url": "http://127.0.0.2"}, "url"),
        ({"headers": {"Bearer hunter2": "x"}}, "headers"),
        ({"headers": {"A": "hunter2\r\nB: c"}}, "headers"),
        ({"headers": {"host": "other"}}, "headers"),
        ({"protocol": "s3"}, "secret_key"),
        ({"protocol": "s3", "secret_key": "hunter2"}, "access_key"),
        ({"protocol": "s3", "region": "eu/west"}, "region"),
    ],
)
def test_bad_destination_is_refused_by_field(destination, fields, field):
    [problem] = destination(**fields, status=[400])["error"]["problems"]
    assert problem["field"] == field and "hunter2" not in str(problem)


def test_short_bucket_address_means_aws():
    assert bucket_address("s3://logs/a", "eu-west-1") == "https://logs.s3.eu-west-1.amazonaws.com/a"
    assert bucket_address("s3://our.logs", "eu-west-1") == "https://s3.eu-west-1.amazonaws.com/our.logs"


def test_form_reads_headers_as_typed_and_replaces_nothing_by_mistake(
    browser_of, admin, receiver, loopback_allowed
):
    typed = {"name": "central", "protocol": "otlp", "url": f" {receiver.url}/ "}
    headers = "Authorization: Basic YQ==\r\n\r\nX-Team=a:b\r\n"
    assert browser_of(admin).post(PAGE, typed | {"headers": headers}).status_code == 302
    saved = LogDestination.objects.get()
    assert saved.url == f"{receiver.url}/v1/logs"
    assert credentials_of(saved) == {"Authorization": "Basic YQ==", "X-Team": "a:b"}
    assert "has this name already" in browser_of(admin).post(PAGE, typed).text
