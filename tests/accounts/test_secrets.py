import pytest

from accounts.actions.secrets import reveal_secrets
from accounts.models import Secret

PAGE = "/p/acme/vision/settings/secrets"


def test_secret_is_encrypted_and_never_sent_back(api, browser_of, member, viewer, project):
    created = api(member).put("/api/v1/secrets/HF_TOKEN?project=acme/vision", {"value": " hunter2 é\n"})
    assert created.status_code == 201
    assert reveal_secrets(project, ["HF_TOKEN", "UNSET"]) == {"HF_TOKEN": " hunter2 é\n"}
    for text in (created.text, api(viewer).get("/api/v1/secrets").text, browser_of(viewer).get(PAGE).text):
        assert "HF_TOKEN" in text
        assert "hunter2" not in text
    assert "hunter2" not in Secret.objects.get().ciphertext


def test_secret_is_replaced_and_deleted(api, member, project):
    client = api(member)
    client.put("/api/v1/secrets/KEY", {"value": "old"})
    assert client.put("/api/v1/secrets/KEY", {"value": "x" * 65536}).status_code == 200
    assert reveal_secrets(project, ["KEY"]) == {"KEY": "x" * 65536}
    assert client.delete("/api/v1/secrets/KEY").status_code == 204
    assert client.delete("/api/v1/secrets/KEY").status_code == 404


def test_secret_belongs_to_one_project(api, member, outsider, project, sibling_project):
    api(member).put("/api/v1/secrets/KEY", {"project": "acme/language", "value": "v"})
    assert reveal_secrets(sibling_project, ["KEY"]) == {"KEY": "v"}
    assert reveal_secrets(project, ["KEY"]) == {}
    assert api(outsider).get("/api/v1/secrets?project=acme/language").status_code == 404


@pytest.mark.parametrize(
    ("name", "value", "field"),
    [
        ("1ST", "v", "name"),
        ("A-B", "v", "name"),
        ("KEY%0A", "v", "name"),
        ("A" * 129, "v", "name"),
        ("RUNYARD_TOKEN", "v", "name"),
        ("KEY", "a\0", "value"),
        pytest.param("KEY", "é" * 32769, "value", id="too-many-bytes"),
    ],
)
def test_what_cannot_be_a_variable_is_refused(api, member, name, value, field):
    reply = api(member).put(f"/api/v1/secrets/{name}", {"value": value})
    assert (reply.status_code, reply.json()["error"]["problems"][0]["field"]) == (400, field)
    assert not Secret.objects.exists()


def test_viewer_is_forbidden_before_the_body_is_validated(api, browser_of, member, viewer):
    api(member).put("/api/v1/secrets/KEY", {"value": "v"})
    assert api(viewer).put("/api/v1/secrets/KEY", {}).status_code == 403
    assert api(viewer).delete("/api/v1/secrets/KEY").status_code == 403
    assert browser_of(viewer).post(PAGE, {}).status_code == 403
    assert browser_of(viewer).post(f"{PAGE}/KEY/delete").status_code == 403
    page = browser_of(viewer).get(PAGE).text
    assert "Save secret" not in page
    assert "Delete" not in page


def test_page_stores_line_ends_as_typed(browser_of, member, project):
    browser = browser_of(member)
    browser.post(PAGE, {"name": "KEY", "value": "one\r\ntwo\r\n"})
    assert reveal_secrets(project, ["KEY"]) == {"KEY": "one\ntwo\n"}
    browser.post(f"{PAGE}/KEY/delete")
    assert not Secret.objects.exists()


def test_page_puts_an_error_beside_its_field_and_keeps_what_was_typed(browser_of, member):
    page = browser_of(member).post(PAGE, {"name": "my key", "value": "long to retype"})
    assert page.status_code == 400
    assert 'id="id_name_error">This cannot name an environment variable.' in page.text
    assert 'aria-describedby="id_name_helptext id_name_error"' in page.text
    assert 'value="my key"' in page.text
    assert "long to retype" in page.text
