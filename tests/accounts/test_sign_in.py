import pytest
from django.test import Client
from django.utils.timezone import now

from accounts.actions.installation import create_first_admin
from accounts.actions.sign_in import create_sign_in_link
from accounts.models import SignInLink

PASSWORD = "correct horse battery"


@pytest.fixture
def first_admin(db):
    return create_first_admin()[0]


def is_signed_in(client):
    return client.get("/api/v1/me").status_code == 200


def can_sign_in(email, password):
    client = Client()
    client.post("/sign-in", {"login": email, "password": password})
    return is_signed_in(client)


def test_sign_in_returns_to_the_page_that_asked_for_it(client, member):
    form = client.get("/account", follow=True).text
    assert 'name="next" value="/account"' in form
    credentials = {"login": "MEMBER@example.com", "password": "member's password"}
    assert client.post("/sign-in", {**credentials, "next": "/account"}).url == "/account"


def test_wrong_password_is_explained_and_keeps_the_address(client, member):
    page = client.post("/sign-in", {"login": member.email, "password": "wrong"}).text
    assert "not correct" in page
    assert f'value="{member.email}"' in page
    assert not is_signed_in(client)


def test_deactivated_account_is_told_so(client, member):
    member.is_active = False
    member.save()
    page = client.post("/sign-in", {"login": member.email, "password": "member's password"}, follow=True)
    assert "deactivated" in page.text


def test_only_a_post_signs_out(browser_of, member):
    browser = browser_of(member)
    browser.get("/sign-out")
    assert is_signed_in(browser)
    browser.post("/sign-out")
    assert not is_signed_in(browser)


def test_sign_in_link_works_once(client, first_admin):
    link = create_sign_in_link(first_admin)
    client.head(link)
    assert client.get(link).url == "/"
    [project] = client.get("/api/v1/me").json()["projects"]
    assert (project["path"], project["role"]) == ("main/default", "admin")
    assert client.get(link).url == "/"
    assert "runyard-server sign-in-link" in Client().get(link).text


def test_expired_sign_in_link_does_not_work(client, first_admin):
    link = create_sign_in_link(first_admin)
    SignInLink.objects.update(expires_at=now())
    assert client.get(link).status_code == 404
    assert not is_signed_in(client)


def test_first_admin_is_nudged_until_they_set_a_password(browser_of, first_admin):
    browser = browser_of(first_admin)
    assert "Set a password" in browser.get("/p/main/default/settings/members").text
    browser.post("/account", {"password": PASSWORD})
    assert "Set a password" not in browser.get("/p/main/default/settings/members").text
    assert can_sign_in("admin@localhost", PASSWORD)


def test_changing_the_password_needs_the_old_one_and_ends_other_sign_ins(browser_of, member):
    here, elsewhere = browser_of(member), browser_of(member)
    assert here.post("/account", {"current_password": "wrong", "password": PASSWORD}).status_code == 400
    assert not can_sign_in(member.email, PASSWORD)
    here.post("/account", {"current_password": "member's password", "password": PASSWORD})
    assert can_sign_in(member.email, PASSWORD)
    assert is_signed_in(here)
    assert not is_signed_in(elsewhere)


def test_changing_the_email_needs_the_password_and_a_free_address(browser_of, member, viewer):
    browser, password = browser_of(member), "member's password"
    assert can_sign_in(member.email, password)
    assert "needs your password" in browser.post("/account", {"email": "new@example.com"}).text
    taken = browser.post("/account", {"email": "Viewer@example.com", "current_password": password})
    assert "Another account has this address" in taken.text
    browser.post("/account", {"email": "New@example.com", "current_password": password})
    assert can_sign_in("new@example.com", password)
    assert not can_sign_in("member@example.com", password)


def test_account_is_changed_by_the_api_too(api, member):
    assert api(member).patch("/api/v1/me", {"name": "美咲"}).json()["name"] == "美咲"
    body = {"current_password": "member's password", "password": PASSWORD}
    assert api(member).put("/api/v1/me/password", body).status_code == 204
    assert can_sign_in(member.email, PASSWORD)


def test_token_alone_cannot_change_how_its_user_signs_in(api, first_admin):
    assert api(first_admin).put("/api/v1/me/password", {"password": PASSWORD}).status_code == 403
    assert api(first_admin).patch("/api/v1/me", {"email": "new@example.com"}).status_code == 403
