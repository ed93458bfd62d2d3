import pytest
from django.conf import settings

JOB = {"job": {"command": "true"}}


@pytest.mark.usefixtures("local_group", "sandbox_assumed")
def test_second_organization_uses_local_only_after_a_warned_grant(api, instance_admin, outsider):
    refusal = api(outsider).post("/api/v1/runs", JOB)
    assert "no resource group" in refusal.json()["error"]["message"]
    assert api(outsider).get("/api/v1/groups").json()["results"] == []

    operator, grant = api(instance_admin), {"organization": "globex"}
    warning = operator.post("/api/v1/groups/local/grants", grant)
    assert (warning.status_code, "share this machine's network" in warning.text) == (400, True)
    assert operator.post("/api/v1/groups/local/grants", {**grant, "accept_risk": True}).status_code == 201
    assert api(outsider).post("/api/v1/runs", JOB).status_code == 201

    assert operator.delete("/api/v1/groups/local/grants/globex").status_code == 204
    assert api(outsider).post("/api/v1/runs", JOB).status_code == 400


def test_host_folder_is_listed_until_it_is_removed(api, instance_admin, tmp_path):
    operator = api(instance_admin)
    added = operator.post("/api/v1/host-folders", {"path": f"/{tmp_path}/./"}).json()
    assert [each["path"] for each in operator.get("/api/v1/host-folders").json()["results"]] == [
        str(tmp_path)
    ]
    operator.delete(f"/api/v1/host-folders/{added['id']}")
    assert operator.get("/api/v1/host-folders").json()["results"] == []


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("data", "not an absolute path"),
        ("/no/such/folder", "not a folder"),
        ("/" + "x" * 1000, "not a folder"),
        ("/", "would cover"),
        ("/proc/self", "would cover"),
        pytest.param(str(settings.HOME), "server's own data", id="home"),
    ],
)
def test_unfit_host_folder_is_refused(api, instance_admin, path, cause):
    problem = api(instance_admin).post("/api/v1/host-folders", {"path": path}).json()["error"]["problems"][0]
    assert (problem["field"], cause in problem["message"]) == ("path", True)


def test_link_to_the_servers_data_is_no_host_folder(api, instance_admin, tmp_path):
    (tmp_path / "link").symlink_to(settings.HOME)
    assert api(instance_admin).post("/api/v1/host-folders", {"path": f"{tmp_path}/link"}).status_code == 400


def test_environments_list_their_pins(api, viewer):
    listed = {
        each["name"]: each["requirements"]
        for each in api(viewer).get("/api/v1/environments").json()["results"]
    }
    assert (listed["python"], listed["nemo"]) == ([], None)
    assert any(requirement.startswith("torch==") for requirement in listed["pytorch"])


@pytest.mark.usefixtures("local_group", "sandbox_assumed")
def test_nemo_is_an_image_that_this_machine_cannot_run(api, member):
    refused = api(member).post("/api/v1/runs/preview", {"job": {"command": "true", "environment": "nemo"}})
    assert "Choose a Kubernetes group" in refused.text
