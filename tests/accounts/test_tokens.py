import re
from datetime import timedelta

import pytest
from django.utils.timezone import now

from accounts.actions.tokens import create_token
from accounts.models import ApiToken, Membership, Role

PAGE = "/p/acme/vision/settings/tokens"


def me(client, token):
    return client.get("/api/v1/me", headers={"Authorization": f"Bearer {token}"})


@pytest.mark.parametrize("header", ["", "Bearer", "Bearer ry_unknown", "Bearer é", "Basic eDp5"])
def test_request_without_a_working_token_is_told_how_to_get_one(client, db, header):
    reply = client.get("/api/v1/me", headers={"Authorization": header})
    assert reply.status_code == 401
    assert reply["WWW-Authenticate"].startswith("Bearer")
    assert "Settings > Tokens" in reply.json()["error"]["problems"][0]["cure"]


def test_token_is_shown_once_and_works_until_revoked(api, client, viewer):
    created = api(viewer).post("/api/v1/tokens", {"name": "ノート"}).json()
    assert me(client, created["token"]).json()["email"] == viewer.email
    assert created["token"] not in api(viewer).get("/api/v1/tokens").text
    assert created["token"] not in str(list(ApiToken.objects.values()))
    assert api(viewer).delete(f"/api/v1/tokens/{created['id']}").status_code == 204
    assert me(client, created["token"]).status_code == 401


def test_admin_neither_sees_nor_revokes_anothers_token(api, browser_of, admin, member, organization):
    token, _ = create_token(member, organization, "private")
    assert token.pk not in api(admin).get("/api/v1/tokens").text
    assert token.pk not in browser_of(admin).get(PAGE).text
    assert api(admin).delete(f"/api/v1/tokens/{token.pk}").status_code == 404
    assert browser_of(admin).post(f"{PAGE}/{token.pk}/revoke").status_code == 404


def test_token_opens_only_its_own_organization(api, member, other_project):
    Membership.objects.create(user=member, organization=other_project.organization, role=Role.ADMIN)
    elsewhere, _ = create_token(member, other_project.organization, "elsewhere")
    client = api(member)
    assert [project["path"] for project in client.get("/api/v1/me").json()["projects"]] == ["acme/vision"]
    assert client.post("/api/v1/tokens", {"name": "x", "organization": "globex"}).status_code == 404
    assert client.delete(f"/api/v1/tokens/{elsewhere.pk}").status_code == 404


def test_token_stops_when_its_user_has_left(api, member):
    client = api(member)
    member.memberships.all().delete()
    assert client.get("/api/v1/me").status_code == 401


def test_token_stops_when_its_user_is_deactivated(api, member):
    client = api(member)
    member.is_active = False
    member.save()
    assert client.get("/api/v1/me").status_code == 401


@pytest.mark.parametrize(("seconds_ago", "is_written"), [(30, False), (61, True)])
def test_last_use_is_written_at_most_once_a_minute(api, member, seconds_ago, is_written):
    client, before = api(member), now() - timedelta(seconds=seconds_ago)
    member.tokens.update(last_used_at=before)
    client.get("/api/v1/me")
    assert (member.tokens.get().last_used_at > before) == is_written


def test_page_shows_a_new_token_once_with_the_login_command(browser_of, client, member):
    browser = browser_of(member)
    page = browser.post(PAGE, {"name": "Laptop"})
    token = re.search(r"ry_\w{48}", page.text)[0]
    assert "runyard login http://testserver" in page.text
    assert "no-store" in page["Cache-Control"]
    assert me(client, token).status_code == 200
    assert token not in browser.get(PAGE).text
    browser.post(f"{PAGE}/{member.tokens.get().pk}/revoke")
    assert me(client, token).status_code == 401
