"""Settings > Compute."""

import pytest

from compute.backends.base import Unreachable
from compute.models import HostFolder

PAGE = "/p/acme/vision/settings/compute"
MACHINE = f"{PAGE}/machine"
BACKEND = "compute.backends.local.backend.LocalBackend"
pytestmark = pytest.mark.usefixtures("local_group", "sandbox_assumed")


@pytest.fixture
def operator(browser_of, instance_admin):
    return browser_of(instance_admin)


def test_only_instance_admins_see_the_tab(browser_of, admin, operator):
    assert PAGE not in browser_of(admin).get("/p/acme/vision/settings/tokens").text
    assert PAGE in operator.get("/p/acme/vision/settings/tokens").text


def test_page_says_whether_runs_are_sandboxed(operator, monkeypatch):
    assert "Local runs are sandboxed" in operator.get(MACHINE).text
    monkeypatch.setattr(f"{BACKEND}.restriction", lambda self: "Bubblewrap is not installed.")
    html = operator.get(MACHINE).text
    assert "Bubblewrap is not installed." in html
    assert "Local runs are sandboxed" not in html


def test_capacity_says_why_it_is_unknown(operator, monkeypatch):
    def inventory(self, selector):
        raise Unreachable("No answer.")

    monkeypatch.setattr(f"{BACKEND}.inventory", inventory)
    assert "Its capacity is unknown. No answer." in operator.get(f"{PAGE}/groups/local/capacity").text


def test_local_group_is_granted_only_with_the_risk_accepted(operator, other_project, local_group):
    groups = other_project.organization.resource_groups
    assert "share this machine&#x27;s network" in operator.get(f"{PAGE}/groups/local").text
    refused = operator.post(f"{PAGE}/groups/local/grant", {"organization": "globex"})
    assert refused.status_code == 400
    assert "Confirm this to go on." in refused.text
    assert not groups.exists()
    operator.post(f"{PAGE}/groups/local/grant", {"organization": "globex", "accept_risk": "on"})
    assert groups.get() == local_group
    operator.post(f"{PAGE}/groups/local/revoke/globex")
    assert not groups.exists()


def test_host_folder_is_added_and_removed(operator):
    assert operator.post(MACHINE, {"path": " /usr/share/ "}).url == MACHINE
    folder = HostFolder.objects.get(path="/usr/share")
    assert f"{folder.pk}/remove" in operator.get(MACHINE).text
    operator.post(f"{PAGE}/host-folders/{folder.pk}/remove")
    assert not HostFolder.objects.exists()


@pytest.mark.parametrize(("path", "words"), [("data", "not an absolute"), ("/no/such", "not a folder")])
def test_bad_host_folder_is_explained_and_kept(operator, path, words):
    response = operator.post(MACHINE, {"path": path})
    assert response.status_code == 400
    assert words in response.context["form"].errors["path"][0]
    assert f'value="{path}"' in response.text
    assert not HostFolder.objects.exists()
