import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from accounts.actions.invitations import invite
from accounts.actions.organizations import create_organization, create_project
from accounts.actions.secrets import set_secret
from accounts.actions.tokens import create_token
from accounts.models import Membership, Role, User

API_LISTS = ["me", "organizations", "projects", "members", "invitations", "tokens", "secrets"]
TABS = ["members", "tokens", "secrets", "projects"]
MARKUP = "<i>'\"x"


def add_one_of_everything(number, project, admin):
    organization = project.organization
    create_organization(f"{MARKUP} {number}", "boss@example.com", actor=admin)
    create_project(organization, f"{MARKUP} {number}", actor=admin)
    create_token(admin, organization, f"{MARKUP} {number}")
    user = User.objects.create(email=f"user{number}@example.com", name=MARKUP)
    Membership.objects.create(user=user, organization=organization, project=project, role=Role.MEMBER)
    invite(project, f"guest{number}@example.com", Role.VIEWER, actor=admin)
    set_secret(project, f"KEY_{number}", "value", actor=user)


@pytest.mark.parametrize(
    "address",
    [
        *(f"/api/v1/{name}?project=acme/vision" for name in API_LISTS),
        *(f"/p/acme/vision/settings/{tab}" for tab in TABS),
        "/organizations",
    ],
)
def test_list_takes_as_many_queries_however_long_it_is(browser_of, admin, project, address):
    admin.is_instance_admin = True
    admin.save()
    browser = browser_of(admin)
    browser.get(address)  # a first visit also saves the session

    def queries_and_size():
        with CaptureQueriesContext(connection) as queries:
            reply = browser.get(address)
        assert reply.status_code == 200
        assert address.startswith("/api/") or "<i>" not in reply.text
        return len(queries), len(reply.content)

    add_one_of_everything(0, project, admin)
    short_queries, short_size = queries_and_size()
    for number in range(1, 5):
        add_one_of_everything(number, project, admin)
    long_queries, long_size = queries_and_size()
    assert long_size > short_size
    assert long_queries == short_queries


def test_list_is_paged_by_its_next_link(api, admin, project):
    client = api(admin)
    for name in "CAB":
        set_secret(project, name, "value", actor=admin)
    first = client.get("/api/v1/secrets?limit=2").json()
    second = client.get(first["next"]).json()
    assert [row["name"] for row in first["results"] + second["results"]] == ["A", "B", "C"]
    assert second["next"] is None
