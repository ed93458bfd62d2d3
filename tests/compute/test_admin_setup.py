"""Clusters, groups and environments, by API and by page, as far as no cluster has to answer."""

import json
import socket
import threading

import pytest

from accounts.encryption import encrypt
from accounts.errors import Refused
from compute.actions.environments import set_environment
from compute.backends.kubernetes.kubeconfig import self_contained
from compute.models import Cluster, ResourceGroup
from jobstore.spec import read_job_file
from runs.models import Run
from tests.compute.test_kubeconfig import AUTHORITY, PASTED

PAGE = "/p/acme/vision/settings/compute"


@pytest.fixture
def operator(api, instance_admin):
    return api(instance_admin)


@pytest.fixture
def browser(browser_of, instance_admin):
    return browser_of(instance_admin)


@pytest.fixture(scope="module")
def closed_kubeconfig():
    others = set(threading.enumerate())
    with socket.socket() as unused, pytest.MonkeyPatch.context() as patch:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}"
        yield PASTED.replace("lab.example.com:6443", address).replace(AUTHORITY, "")
        # The watches would go on trying this port during later tests.
        patch.setattr("compute.backends.kubernetes.mirror.IDLE_SECONDS", 0)
        for thread in set(threading.enumerate()) - others:
            if thread.name.startswith("watch "):
                thread.join()


@pytest.fixture
def lab(db, closed_kubeconfig):
    """It answered once, and no longer does."""
    stored = encrypt(self_contained(closed_kubeconfig))
    return Cluster.objects.create(name="lab", kind="kubernetes", region="Oslo", kubeconfig_ciphertext=stored)


@pytest.fixture
def gpus(lab, organization):
    return organization.resource_groups.create(name="gpus", cluster=lab)


def refusal(response):
    problem = response.json()["error"]["problems"][0]
    return response.status_code, problem["field"], f"{problem['message']} {problem['cure']}"


@pytest.mark.parametrize(
    ("body", "field", "cause"),
    [
        ({"name": "My Lab", "in_cluster": True}, "name", "lower-case letters"),
        ({"name": "local", "in_cluster": True}, "name", "server's own machine"),
        ({"name": "lab"}, "kubeconfig", "either"),
        ({"name": "lab", "kubeconfig": PASTED, "in_cluster": True}, "kubeconfig", "not both"),
        ({"name": "lab", "kubeconfig": "hello"}, "kubeconfig", "not a kubeconfig"),
        ({"name": "lab", "in_cluster": True}, "in_cluster", "does not run in a pod"),
    ],
)
def test_unfit_cluster_is_refused(operator, monkeypatch, body, field, cause):
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST", raising=False)
    status, where, words = refusal(operator.post("/api/v1/clusters", body))
    assert (status, where) == (400, field)
    assert cause in words
    assert not Cluster.objects.exists()


def test_cluster_that_does_not_answer_is_refused_and_the_form_kept(browser, closed_kubeconfig):
    response = browser.post(f"{PAGE}/clusters", {"name": "lab", "kubeconfig": closed_kubeconfig})
    assert (response.status_code, "no-store" in response["Cache-Control"]) == (400, True)
    assert "does not answer" in response.context["form"].errors["kubeconfig"][0]
    assert "lab-token" in response.text
    assert not Cluster.objects.exists()


def test_credentials_outlive_a_new_region_and_a_refused_change(operator, browser, lab, closed_kubeconfig):
    assert operator.patch("/api/v1/clusters/lab", {"region": "Bergen"}).json()["region"] == "Bergen"
    browser.post(f"{PAGE}/clusters/lab", {"region": "Bodø", "kubeconfig": "\r\n"})
    refused = operator.patch("/api/v1/clusters/lab", {"region": "Rome", "kubeconfig": closed_kubeconfig})
    assert refused.status_code == 400
    assert Cluster.objects.values_list("region", "kubeconfig_ciphertext").get() == (
        "Bodø",
        lab.kubeconfig_ciphertext,
    )


def test_outage_is_told_by_the_api(api, operator, viewer, gpus):
    detail = operator.get("/api/v1/clusters/lab").json()
    assert (detail["reachable"], detail["nodes"]) == (False, [])
    assert detail["outage"] == "The cluster lab cannot be reached: its API server does not answer."
    assert api(viewer).get("/api/v1/groups/gpus").json()["region"] == "Oslo"
    for part in ("nodes", "gpus"):
        response = api(viewer).get(f"/api/v1/groups/gpus/{part}")
        assert (response.status_code, response.json()["error"]["message"]) == (503, detail["outage"])


def test_only_fragments_wait_for_a_cluster(browser, gpus, monkeypatch):
    for fragment in ("groups/gpus/capacity", "clusters/lab/status", "clusters/lab/matches"):
        assert "its API server does not answer" in browser.get(f"{PAGE}/{fragment}").text
    monkeypatch.setattr("compute.backends._connected", lambda *_: pytest.fail("the page asked the cluster"))
    for page in ("", "/groups/gpus", "/clusters", "/clusters/lab", "/clusters/lab/new-group"):
        response = browser.get(PAGE + page)
        assert (response.status_code, "lab-token" in response.text) == (200, False)


def test_group_is_usable_by_its_creators_organization_alone(api, operator, member, outsider, lab):
    selector = {"nvidia.com/gpu.product": "NVIDIA-A100-SXM4-80GB", "node-role.kubernetes.io/worker": ""}
    body = {"name": "a100", "cluster": "lab", "node_selector": selector}
    assert operator.post("/api/v1/groups", body).status_code == 201
    assert api(member).get("/api/v1/groups/a100").json()["node_selector"] == selector
    assert api(outsider).get("/api/v1/groups/a100").status_code == 404
    assert refusal(operator.post("/api/v1/groups", body))[:2] == (409, "name")
    assert operator.patch("/api/v1/groups/a100", {"node_selector": {}}).json()["node_selector"] == {}


@pytest.mark.parametrize(
    "selector",
    [
        *({key: "a"} for key in ("", "a b", "-a", "a/b/c", "/a", "Example.com/a", "é", "k" * 64, "a\n")),
        {"d" * 254 + "/a": "a"},
        *({"a": value} for value in ("a b", "a/b", "a-", "v" * 64, "x,b=y")),
        ["a=b"],
    ],
)
def test_selector_follows_kubernetes_rules(operator, gpus, selector):
    new = operator.post("/api/v1/groups", {"name": "new", "cluster": "lab", "node_selector": selector})
    changed = operator.patch("/api/v1/groups/gpus", {"node_selector": selector})
    assert refusal(new)[:2] == refusal(changed)[:2] == (400, "node_selector")


@pytest.mark.parametrize("cluster", ["local", "moon", "a\0"])
def test_group_needs_a_kubernetes_cluster(operator, local_group, cluster):
    assert refusal(operator.post("/api/v1/groups", {"name": "a", "cluster": cluster}))[:2] == (400, "cluster")


def test_typed_labels_are_read_or_explained(browser, lab, organization):
    def create(text):
        return browser.post(f"{PAGE}/clusters/lab/new-group", {"name": "a", "node_selector": text})

    assert "has no =" in create("pool: a").text
    assert "has two values" in create("pool=a\r\npool=b").text
    assert create(" pool = a,zone=1\r\n\r\nspot=\r\n").status_code == 302
    assert organization.resource_groups.get().node_selector == {"pool": "a", "zone": "1", "spot": ""}


def test_what_is_in_use_cannot_be_deleted(operator, browser, admitted_run, gpus):
    assert "gpus" in refusal(operator.delete("/api/v1/clusters/lab"))[2]
    assert refusal(operator.delete("/api/v1/groups/local"))[0] == 409
    Run.objects.filter(pk=admitted_run().pk).update(group=gpus)
    assert "Revoke it" in refusal(operator.delete("/api/v1/groups/gpus"))[2]
    assert "Revoke it" in browser.post(f"{PAGE}/groups/gpus/delete", follow=True).text
    assert ResourceGroup.objects.count() == 2


def test_unused_group_and_then_its_cluster_are_deleted(operator, gpus):
    assert [operator.delete(f"/api/v1/{path}").status_code for path in ("groups/gpus", "clusters/lab")] == [
        204
    ] * 2
    assert not Cluster.objects.exists()


@pytest.mark.usefixtures("store")
def test_installation_with_no_cluster_leads_its_admin_to_register_one(browser, browser_of, member):
    html = browser.get(PAGE).text
    assert ("Register a cluster" in html, "This machine" in html) == (True, False)
    launch = "/p/acme/vision/store/digits/launch"
    assert "Set up compute" in browser.get(launch).text
    html = browser_of(member).get(launch).text
    assert ("Ask an instance admin" in html, PAGE in html) == (True, False)


@pytest.mark.usefixtures("store")
def test_launch_form_chooses_the_group_that_can_start_it(browser, gpus, local_group, sandbox_assumed):
    response = browser.get("/p/acme/vision/store/digits/launch")
    assert (response.context["form"].group_name, response.context["group"]) == (None, local_group)
    assert "gpus · Oslo" in response.text


def test_run_shows_its_image_only_on_kubernetes(operator, browser, admitted_run, gpus):
    operator.put("/api/v1/environments/python", {"image": "ghcr.io/acme/then:1"})
    run = admitted_run()
    operator.put("/api/v1/environments/python", {"image": "ghcr.io/acme/now:2"})
    assert "ghcr.io" not in browser.get(f"/runs/{run.pk}/configuration").text
    Run.objects.filter(pk=run.pk).update(group=gpus)
    assert "ghcr.io/acme/then:1" in browser.get(f"/runs/{run.pk}/configuration").text


def listed(client):
    return {each["name"]: each for each in client.get("/api/v1/environments").json()["results"]}


def test_built_in_environment_is_overridden_and_restored(operator):
    shipped = listed(operator)["pytorch"]
    assert operator.put("/api/v1/environments/pytorch", {"image": "ghcr.io/a/torch:2"}).status_code == 200
    assert listed(operator)["pytorch"] == {**shipped, "image": "ghcr.io/a/torch:2", "built_in": False}
    assert operator.delete("/api/v1/environments/pytorch").status_code == 204
    assert listed(operator)["pytorch"] == shipped
    assert operator.delete("/api/v1/environments/pytorch").status_code == 409


def test_environment_that_is_only_an_image_has_no_requirements(operator):
    assert operator.put("/api/v1/environments/jax", {"requirements": []}).status_code == 400
    assert operator.put("/api/v1/environments/jax", {"image": "jax:1"}).status_code == 201
    assert listed(operator)["jax"] == {
        "name": "jax",
        "image": "jax:1",
        "requirements": None,
        "built_in": False,
    }
    assert [operator.delete("/api/v1/environments/jax").status_code for _ in range(2)] == [204, 404]


def test_pasted_requirements_file_is_read(operator, browser):
    pasted = "# pins\r\njax==0.4.30  # the core\r\n\r\nnumpy>=1,<3\r\n"
    browser.post(f"{PAGE}/environments", {"name": "jax", "requirements": pasted})
    assert listed(operator)["jax"]["requirements"] == ["jax==0.4.30", "numpy>=1,<3"]
    assert "jax==0.4.30\nnumpy" in browser.get(f"{PAGE}/environments?name=jax").text


IMAGES = ("python", "a.io:5000/b/c@sha256:0f", "a b", "-a", "a;b", "a" * 501)
REQUIREMENTS = (
    *("a", "a[b]>=1,<3; python_version<'4'", "a @ https://example.com/a.whl", "a @ git+ssh://git@h/a"),
    *("-e .", "a --pre", "./a", "a.whl", "a.tar.gz[b]", "a @ file:///a", "a=1", "a\nb", "a" * 501),
)


@pytest.mark.parametrize(
    ("image", "requirements"), [*((each, []) for each in IMAGES), *(("a", [each]) for each in REQUIREMENTS)]
)
def test_environment_takes_just_what_a_job_file_takes(instance_admin, image, requirements):
    def takes(action, *arguments, **options):
        try:
            return bool(action(*arguments, **options))
        except Refused:
            return False

    job_takes = takes(read_job_file, json.dumps({"command": "ls", "image": image, "pip": requirements}))
    assert (
        takes(set_environment, "a", image=image, requirements=requirements, actor=instance_admin) == job_takes
    )
