import pytest

from runs.agent_api.tokens import token_for
from runs.lifecycle.workloads import workload_of

ADDRESS = "/api/v1/project-environments"


def define(client, name="vision", **content):
    return client.put(f"{ADDRESS}/{name}", content)


def test_run_gets_the_packages_above_the_shared_base_and_the_jobs_own_pin_wins(api, member, admitted_run):
    assert define(api(member), base="pytorch", requirements=["Ein_ops==0.7", "tqdm"]).status_code == 201
    run = admitted_run(environment="vision", pip=["ein-ops==0.8"])
    define(api(member), requirements=["changed-since"])

    workload = workload_of(run.attempts.get())
    assert workload.pip == ("tqdm", "ein-ops==0.8")
    assert "torch==2.13.0" in workload.environment.requirements
    assert "tqdm" not in workload.environment.requirements  # every organization shares that layer


def test_pod_installs_them_as_it_starts(api, member, admitted_run, client, monkeypatch):
    monkeypatch.setattr("compute.backends.local.backend.LocalBackend.agent_installs_packages", True)
    define(api(member), requirements=["tqdm"])
    replica = admitted_run(environment="vision").attempts.get().replicas.get()
    headers = {"Authorization": f"Bearer {token_for(replica)}"}
    assert client.get("/agent/v1/assignment", headers=headers).json()["pip"] == ["tqdm"]


def test_other_project_cannot_name_it(api, member, outsider):
    define(api(member), requirements=["tqdm"])
    refusal = api(outsider).post("/api/v1/runs", {"job": {"command": "true", "environment": "vision"}})
    assert "There is no environment named 'vision'" in refusal.content.decode()


@pytest.mark.parametrize(
    ("name", "content", "says"),
    [
        ("pytorch", {"requirements": ["tqdm"]}, "The installation has an environment named pytorch"),
        ("Two Words", {"requirements": ["tqdm"]}, "cannot be a name"),
        ("a", {}, "needs an image, or requirements"),
        ("a", {"base": "python", "image": "x/y"}, "from a base or from an image"),
        ("a", {"base": "jax"}, "There is no base named 'jax'"),
        ("a", {"requirements": ["-r other.txt"]}, "holds an option of pip"),
    ],
)
def test_bad_definition_is_refused_with_its_cause(api, member, name, content, says):
    refusal = define(api(member), name, **content)
    assert refusal.status_code == 400
    assert says in refusal.content.decode()
    assert api(member).get(ADDRESS).json()["results"] == []


def test_base_in_use_cannot_be_deleted(api, member, instance_admin):
    api(instance_admin).put("/api/v1/environments/jax", {"requirements": ["jax"]})
    define(api(member), base="jax")
    assert api(instance_admin).delete("/api/v1/environments/jax").status_code == 409
    api(member).delete(f"{ADDRESS}/vision")
    assert api(instance_admin).delete("/api/v1/environments/jax").status_code == 204


def test_page_saves_a_pasted_requirements_file_and_offers_it_for_new_jobs(api, member, browser_of):
    browser, text = browser_of(member), "# pinned\r\ntqdm==4.66  # bars\r\n\r\n"
    browser.post("/p/acme/vision/settings/environments", {"name": "bars", "requirements": text})
    assert api(member).get(ADDRESS).json()["results"][0]["requirements"] == ["tqdm==4.66"]
    assert '<option value="bars"' in browser.get("/p/acme/vision/jobs/new").content.decode()


def test_published_job_spells_it_out(api, member):
    client = api(member)
    define(client, base="pytorch", requirements=["tqdm"])
    job = client.post("/api/v1/jobs", {"job": {"command": "true", "environment": "vision"}}).json()
    slug = client.post(f"/api/v1/jobs/{job['id']}/publish", {}).json()["slug"]
    spec = client.get(f"/api/v1/templates/{slug}").json()["spec"]
    assert (spec["environment"], spec["pip"]) == ("pytorch", ["tqdm"])
