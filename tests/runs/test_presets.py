"""Which preset a launch takes, through the API and through the form."""

import re

import pytest

from accounts.actions.secrets import set_secret
from compute.backends.base import Unreachable
from jobstore.models import Template
from jobstore.spec import read_job_file
from jobstore.versions import save_version
from runs.lifecycle.admission import admit_from_queue
from runs.models import Run
from tests.support.launch_form import ADDRESS, Page
from tests.support.scenes import GIB, node

BACKEND = "compute.backends.local.backend.LocalBackend"
FILE = """
name: net
command: train
resources: {cpus: 2}
parameters: {epochs: 1, seed: 0, batch: {default: 8, multiple_of: processes}}
presets:
  quick: {help: A minute.}
  medium: {parameters: {epochs: 10}, resources: {gpus: 1}}
  full: {help: <b>Hours</b>., parameters: {epochs: 100}, resources: {gpus: 4}, env: {SIZE: full}}
"""
JOB = read_job_file(FILE).spec.to_data()


@pytest.fixture(autouse=True)
def nodes(monkeypatch, local_group, sandbox_assumed):
    nodes = [node(gpus=4)]
    monkeypatch.setattr(f"{BACKEND}.inventory", lambda *_: nodes)
    return nodes


@pytest.fixture
def post(api, member):
    def send(path="/runs", status=201, headers=None, **body):
        response = api(member).post(f"/api/v1{path}", body, headers=headers)
        assert response.status_code == status, response.text
        return response.json()

    return send


@pytest.fixture
def picked(post):
    def preview(**body):
        answer = post("/runs/preview", 200, job=JOB, **body)
        reasons = {each["name"]: each["reason"] for each in answer["preset"]["passed_over"]}
        return answer["preset"]["name"], answer["group"], reasons

    return preview


@pytest.fixture
def add_group(local_group, project):
    def add(name, gpus=None, prices=None):
        kind = "pay_as_you_go" if prices else "reserved"
        group = project.organization.resource_groups.create(name=name, cluster=local_group.cluster, kind=kind)
        if gpus:
            group.quotas.create(project=project, milli_gpus=gpus * 1000)
        for count, price in (prices or {}).items():
            shape = {"milli_gpus": count * 1000, "milli_cpus": 4000, "memory": GIB}
            group.instance_types.create(name=f"g{count}", price_per_hour=price, **shape)

    return add


@pytest.mark.parametrize(("gpus", "name", "epochs"), [(0, "quick", 1), (2, "medium", 10), (4, "full", 100)])
def test_launch_takes_the_last_that_the_group_can_ever_run(post, nodes, gpus, name, epochs):
    nodes[:] = [node(gpus=gpus)]
    run = post(job=JOB)
    assert (run["preset"], run["parameters"]["epochs"], run["stages"]) == (name, epochs, [])
    assert "presets" not in run["spec"]
    assert Run.objects.get().version.spec.to_data() == JOB


def test_busy_group_changes_nothing_and_a_quota_does(post, picked, local_group, project):
    post(job=JOB)
    admit_from_queue(local_group.pk)
    assert picked() == ("full", "local", {})
    local_group.quotas.create(project=project, milli_gpus=2000)
    name, _, reasons = picked()
    assert name == "medium" and "quota is 2 GPUs, and it needs 4" in reasons["full"]


def test_named_preset_is_taken_or_refused(post, nodes):
    assert post(job=JOB, preset="quick")["parameters"]["epochs"] == 1
    assert "Choose from quick, medium, full." in str(post(status=400, job=JOB, preset="huge"))
    assert "It has none." in str(post(status=400, job={"command": "true"}, preset="full"))
    assert "cannot write its own" in str(post(status=400, job=JOB, settings={"presets": {"a": {}}}))
    nodes[:] = [node(gpus=1)]
    assert "It needs 4 GPUs" in str(post(status=400, job=JOB, preset="full"))


def test_own_values_lie_over_the_preset_and_never_bring_a_larger_one(post, nodes):
    run = post(job=JOB, parameters={"epochs": "7"}, settings={"resources": {"cpus": 3}})
    assert (run["preset"], run["parameters"]["epochs"]) == ("full", 7)
    assert run["spec"]["resources"] == {"gpus": 4, "cpus": 3}
    assert "6 is not a multiple of processes (4)" in str(post(status=400, job=JOB, parameters={"batch": 6}))
    nodes[:] = [node(gpus=1)]
    assert post(job=JOB, settings={"resources": {"gpus": 1}})["preset"] == "medium"


def test_when_none_fits_the_refusal_is_the_smallests(post, nodes):
    nodes[:] = [node(cpus=1)]
    refusal = str(post(status=400, job=JOB))
    assert "2 CPUs" in refusal and "GPU" not in refusal
    assert post(job=JOB, settings={"resources": {"cpus": 1}})["preset"] == "quick"


def test_nobody_is_moved_to_a_priced_group(picked, add_group, local_group, project):
    local_group.quotas.create(project=project, milli_gpus=1000)
    add_group("cloud", prices={0: "0.1", 1: "2", 4: "8"})
    name, group, reasons = picked()
    assert (name, group) == ("medium", "local") and "fits the pay-as-you-go group cloud" in reasons["full"]
    assert picked(group="cloud") == ("full", "cloud", {})
    name, _, reasons = picked(group="cloud", settings={"max_price_per_hour": 5})
    assert name == "medium" and "its cap is" in reasons["full"]
    add_group("lab")
    assert picked() == ("full", "lab", {})


def test_with_only_priced_groups_it_stays_in_the_cheapest(picked, add_group, local_group):
    local_group.organizations.clear()
    add_group("dear", prices={4: "8"})
    add_group("cheap", prices={0: "0.1", 1: "2"})
    assert picked()[:2] == ("medium", "cheap")


def test_group_out_of_reach_gets_the_smallest(picked, monkeypatch):
    def inventory(*_):
        raise Unreachable("No answer.")

    monkeypatch.setattr(f"{BACKEND}.inventory", inventory)
    name, _, reasons = picked()
    assert name == "quick" and "cannot be reached" in reasons["full"]


def test_retry_and_launch_again_do_not_pick_anew(post, nodes):
    nodes[:] = [node()]
    first = post(job=JOB, headers={"Idempotency-Key": "k"})
    nodes[:] = [node(gpus=4)]
    assert post(job=JOB, headers={"Idempotency-Key": "k"})["id"] == first["id"]
    again = post(f"/runs/{first['id']}/launch-again")
    assert (again["preset"], again["spec"]) == ("quick", first["spec"])


def test_offer_keeps_a_batch_divisible(post, nodes, local_group):
    nodes[:] = [node(gpus=6)]
    post(job={"command": "true", "resources": {"gpus": 2}})
    admit_from_queue(local_group.pk)
    job = JOB | {"presets": None, "resources": {"gpus": 6}}
    offer = post("/runs/preview", 200, job=job, parameters={"batch": 6})["offer"]
    assert offer["settings"] == {"resources": {"gpus": 2}}  # four are free


def test_presets_survive_publishing_and_importing_without_what_is_private(post, api, member, project):
    project.environments.create(name="ours", base="pytorch", requirements=["einops"])
    job = JOB | {"presets": JOB["presets"] | {"full": {"environment": "ours", "pip": ["peft"]}}}
    slug = post(f"/jobs/{post('/jobs', job=job)['id']}/publish", 200)["slug"]
    pulled = read_job_file(api(member).get(f"/api/v1/templates/{slug}/folder").json()["job_file"]).spec
    assert pulled.to_data()["presets"]["full"] == {"environment": "pytorch", "pip": ["einops", "peft"]}
    name = post(f"/templates/{slug}/import")["name"]
    assert post(job_name=name, preset="medium")["parameters"]["epochs"] == 10


def test_publishing_looks_for_secrets_inside_presets(post, project, member):
    job = JOB | {"presets": {"full": {"env": {"HOST": "tiger-lily-77"}}}}
    address = f"/jobs/{post('/jobs', job=job)['id']}/publish"
    set_secret(project, "PLACE", "tiger-lily-77", actor=member)
    assert "presets.full.env.HOST" in str(post(address, 400))


@pytest.fixture
def open_form(store, project, browser_of, member):
    def of(text=FILE, query=""):
        version = save_version(project, read_job_file(text).spec, [], None)
        Template.objects.filter(slug="digits").update(version=version)
        return Page(browser_of(member).get(ADDRESS + query))

    return of


def shown(page):
    return [page.values[key] for key in ("preset", "parameters.epochs", "resources.gpus")]


def test_form_opens_valid_on_the_pick_and_launches_what_it_shows(open_form, nodes):
    nodes[:] = [node(gpus=1)]
    form = open_form()
    assert shown(form) == ["medium", "10", "1"] and "Starts now" in form.text
    assert re.search(r'preset-3-obstacle">This can never start', form.text) and "&lt;b&gt;Hours" in form.text
    nodes[:] = [node(gpus=4)]
    page = form.response.client.get(form.send().response.url)
    assert Run.objects.get().spec.resources.gpus == 1 and "Preset Medium" in page.text


def test_choice_refills_what_the_presets_differ_in(open_form):
    quick = open_form().send({"parameters.epochs": "5", "parameters.seed": "3"}, choose="quick")
    assert shown(quick) == ["quick", "1", ""] and not Run.objects.exists()
    quick.send()
    run = Run.objects.get()
    assert (run.preset, run.parameters["seed"], run.spec.env) == ("quick", 3, {})


def test_another_group_picks_anew_unless_the_user_chose(open_form, add_group):
    add_group("small", gpus=1)
    form = open_form()
    assert form.send(intent="group", group="local").response.status_code == 204
    moved = form.send({"parameters.epochs": "5"}, intent="group", group="small")
    assert (*shown(moved), moved.values["group"]) == ("medium", "5", "1", "small")
    for chosen in (form.send(choose="full"), open_form(query="?preset=full")):
        assert chosen.send(intent="group", group="small").response.status_code == 204


@pytest.mark.parametrize("sent", [{"preset": "huge"}, {"choose": "huge"}, {"choose": ""}])
def test_form_refuses_a_preset_that_the_job_lacks(open_form, sent):
    response = open_form().response.client.post(ADDRESS, sent)
    assert response.status_code == 400 and "has no preset" in response.text


def test_yaml_view_follows_the_choice_and_keeps_what_was_written(open_form):
    yaml = open_form().send(intent="yaml")
    text = yaml.values["job_file"]
    assert "presets" not in text and "SIZE: full" in text
    broken = yaml.send(job_file=f"{text}tags: [", choose="quick")
    assert broken.values["job_file"].endswith("tags: [") and broken.values["preset"] == "full"
    quick = yaml.send(job_file=f"{text}tags: [mine]\n", choose="quick")
    assert "SIZE" not in quick.values["job_file"]
    quick.send(intent="form").send(choose="medium").send()
    run = Run.objects.get()
    assert (run.preset, run.parameters["epochs"], run.tags) == ("medium", 10, ["mine"])
    quick.send(job_file=FILE)
    assert Run.objects.get(number=2).parameters["epochs"] == 1


def test_form_shows_the_last_stage_and_leads_to_the_first(open_form):
    form = open_form(f"{FILE}stages: {{fetch: {{resources: {{}}}}, train: {{resources: {{gpus: 2}}}}}}")
    assert form.values["resources.gpus"] == "2" and "as 2 runs" in form.text
    assert "cannot have 1.5 GPUs" in form.send({"resources.gpus": "1.5"}).error("resources.gpus")
    sent = form.send({"resources.gpus": "1"})
    fetch, train = Run.objects.order_by("number")
    assert (fetch.spec.resources.gpus, train.spec.resources.gpus) == (0, 1)
    assert sent.response.url == fetch.get_absolute_url() == form.send({"resources.gpus": "1"}).response.url
    assert train.get_absolute_url() in form.response.client.get(sent.response.url).text


@pytest.mark.parametrize("tab", ["description", "configuration"])
def test_template_page_shows_each_preset(open_form, tab):
    text = open_form().response.client.get(f"{ADDRESS.removesuffix('/launch')}?tab={tab}").text
    assert all(words in text for words in ("A minute.", "2 CPUs", "1 GPU", "4 GPUs", "&lt;b&gt;Hours"))
