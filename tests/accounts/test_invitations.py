import re
from datetime import timedelta

import pytest
from django.utils.timezone import now

from accounts.models import Invitation, Role, User

PAGE = "/p/acme/vision/settings/members"
PASSWORD = "correct horse battery"


@pytest.fixture
def invite(api, admin):
    def link_for(email, by=admin, **body):
        return api(by).post("/api/v1/invitations", {"email": email, **body}).json()["invite_url"]

    return link_for


def accept(client, link, **body):
    return client.post(
        "/api/v1/invitations/accept", {"invite_url": link, **body}, content_type="application/json"
    )


def test_new_person_joins_by_the_page_and_is_signed_in(browser_of, client, admin):
    page = browser_of(admin).post(
        PAGE, {"email": "Ada@Example.com", "role": "viewer", "scope": "organization"}
    )
    link = re.search(r"http://testserver/invitation/\w+", page.text)[0]
    assert link not in browser_of(admin).get(PAGE).text
    assert "Join Acme" in client.get(link).text
    assert client.post(link, {"name": "Ада", "password": PASSWORD}).url == "/"
    me = client.get("/api/v1/me").json()
    assert (me["email"], me["name"], me["projects"][0]["role"]) == ("ada@example.com", "Ада", "viewer")
    assert User.objects.get(email="ada@example.com").check_password(PASSWORD)


def test_link_is_hashed_and_works_once(client, invite):
    link = invite("ada@example.com")
    assert link.rpartition("/")[2] not in str(list(Invitation.objects.values()))
    joined = accept(client, link, password=PASSWORD).json()
    assert (joined["project"], joined["role"]) == ("acme/vision", "member")
    assert accept(client, link, password=PASSWORD).status_code == 404


def test_link_expires_after_seven_days(api, admin, client, invite):
    link = invite("ada@example.com")
    assert abs(Invitation.objects.get().expires_at - now() - timedelta(days=7)) < timedelta(minutes=1)
    Invitation.objects.update(expires_at=now())
    assert "Ask for a new link" in client.get(link).text
    assert accept(client, link, password=PASSWORD).status_code == 404
    assert api(admin).get("/api/v1/invitations").json()["results"] == []


def test_replaced_and_revoked_links_stop_working(api, browser_of, admin, client, invite):
    replaced, by_api = invite("ada@example.com"), invite("ADA@example.com")
    [listed] = api(admin).get("/api/v1/invitations").json()["results"]
    api(admin).delete(f"/api/v1/invitations/{listed['id']}")
    by_page = invite("bo@example.com")
    browser_of(admin).post(f"/p/acme/vision/settings/invitations/{Invitation.objects.get().pk}/revoke")
    assert [client.get(link).status_code for link in (replaced, by_api, by_page)] == [404, 404, 404]


def test_weak_password_makes_no_account_and_keeps_the_link(client, invite):
    link = invite("ada@example.com")
    assert accept(client, link).json()["error"]["problems"][0]["field"] == "password"
    assert "too short" in client.post(link, {"password": "abc"}).text
    assert not User.objects.filter(email="ada@example.com").exists()
    assert accept(client, link, password=PASSWORD).status_code == 201


def test_link_cannot_take_over_an_account(browser_of, client, invite, outsider):
    link = invite("OUTSIDER@example.com")
    assert "Sign in to accept" in client.get(link).text
    assert client.post(link, {"password": PASSWORD}).status_code == 403
    assert accept(client, link, password=PASSWORD).status_code == 403
    assert outsider.memberships.count() == 1

    browser_of(outsider).post(link, {"password": PASSWORD})
    outsider.refresh_from_db()
    assert outsider.memberships.count() == 2
    assert outsider.check_password("outsider's password")


def test_link_works_only_for_its_address(api, browser_of, invite, outsider):
    link = invite("ada@example.com")
    assert "Sign out and continue" in browser_of(outsider).get(link).text
    assert browser_of(outsider).post(link).status_code == 403
    assert accept(api(outsider), link).status_code == 403


def test_inviting_someone_with_that_role_already_is_a_conflict(api, admin, member):
    reply = api(admin).post("/api/v1/invitations", {"email": member.email, "scope": "organization"})
    assert (reply.status_code, reply.json()["error"]["problems"][0]["field"]) == (409, "email")


def test_only_admins_invite_and_only_as_far_as_their_role_reaches(
    api, browser_of, invite, member, project_admin
):
    invite("wide@example.com", scope="organization")
    wide = f"/api/v1/invitations/{Invitation.objects.get().pk}"
    invite("narrow@example.com", by=project_admin)
    assert api(member).post("/api/v1/invitations", {}).status_code == 403
    assert api(member).get("/api/v1/invitations").status_code == 403
    assert api(project_admin).post("/api/v1/invitations", {"scope": "organization"}).status_code == 403
    assert browser_of(project_admin).post(PAGE, {"scope": "organization"}).status_code == 403
    assert api(project_admin).delete(wide).status_code == 403
    listed = api(project_admin).get("/api/v1/invitations").json()["results"]
    assert [row["email"] for row in listed] == ["narrow@example.com"]


@pytest.mark.parametrize("method", ["patch", "delete"])
def test_links_end_with_their_makers_admin_role(api, admin, client, invite, project_admin, method):
    link = invite("second-self@example.com", by=project_admin, role=Role.ADMIN)
    getattr(api(admin), method)(f"/api/v1/members/{project_admin.memberships.get().pk}", {"role": "viewer"})
    assert accept(client, link, password=PASSWORD).status_code == 404
