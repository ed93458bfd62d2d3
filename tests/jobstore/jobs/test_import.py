import pytest
from django.utils import timezone

from jobstore.models import Job, Template
from jobstore.spec import load_yaml

FIRST = "# Tuned for one card\nname: net\ncommand: python train.py\nparameters: {epochs: 1, rate: 0.1}\n"
CODE = {"train.py": b"one\n", "data.py": b"one\n", "old.py": b"one\n"}


@pytest.fixture
def listed(saved, other_project):
    """`listed(yaml, files)` is the next version of another organization's template."""

    def list_version(text, contents):
        version = saved(text, contents, into=other_project)
        return Template.objects.update_or_create(slug="net", defaults={"version": version, "title": "Net"})[0]

    return list_version


@pytest.fixture
def client(api, member):
    return api(member)


@pytest.fixture
def route(client, listed):
    listed(FIRST, CODE)
    return f"/api/v1/jobs/{client.post('/api/v1/templates/net/import').json()['id']}"


def test_import_copies_the_code_under_a_free_name(client, route, code_of):
    second = client.post("/api/v1/templates/net/import").json()

    assert (second["name"], second["template"]) == (
        "net-2",
        {"slug": "net", "version": 1, "has_update": False},
    )
    assert code_of(second["id"]) == {**CODE, "job.yaml": FIRST.replace("net", "net-2").encode()}
    assert client.post("/api/v1/templates/net/import", {"name": "net"}).status_code == 409
    assert client.get(f"{route}/update").status_code == 404


def test_update_takes_what_one_side_changed_and_asks_about_the_rest(client, route, listed, code_of):
    mine = FIRST.replace("epochs: 1", "epochs: 5") + "env: {MINE: x}\n"
    client.post(f"{route}/versions", {"job_file": mine, "texts": {"train.py": "mine\n", "own.py": "mine\n"}})
    theirs = FIRST.replace("1, rate: 0.1", "2, rate: 0.2") + "env: {THEIRS: y}\n"
    listed(theirs, {"train.py": b"two\n", "data.py": b"two\n"})

    assert client.get(route).json()["template"]["has_update"]
    files = client.get(f"{route}/update").json()["diff"]["files"]
    assert files[0] == {
        "path": "data.py",
        "change": "changed",
        "lines": ["@@ -1,1 +1,1 @@", "-one", "+two"],
        "note": "",
    }
    refusal = client.post(f"{route}/update")
    assert refusal.status_code == 409
    conflicts = [problem["field"] for problem in refusal.json()["error"]["problems"]]
    assert conflicts == ["choices.key:parameters.epochs", "choices.file:train.py"]

    choices = {"key:parameters.epochs": "mine", "file:train.py": "template"}
    assert client.post(f"{route}/update", {"choices": choices, "template_version": 1}).status_code == 409
    version = client.post(f"{route}/update", {"choices": choices, "base": 2}).json()["version"]

    assert version["spec"]["parameters"] == {"epochs": 5, "rate": 0.2}
    assert version["spec"]["env"] == {"MINE": "x", "THEIRS": "y"}
    assert code_of(route[-12:]) == {
        "train.py": b"two\n",
        "data.py": b"two\n",
        "own.py": b"mine\n",
        "job.yaml": version["job_file"].encode(),
    }
    assert client.get(f"{route}/versions/2/files/train.py").getvalue() == b"mine\n"
    assert client.get(route).json()["template"] == {"slug": "net", "version": 2, "has_update": False}


def test_changes_that_do_not_fit_together_can_be_declined_on_the_page(
    client, route, listed, browser_of, member
):
    client.post(f"{route}/versions", {"job_file": FIRST + "image: python:3.12\n"})
    listed(FIRST + "environment: pytorch\nmax_restarts: 2\n", CODE)
    job = Job.objects.get(pk=route[-12:])
    browser, page = browser_of(member), f"{job.get_absolute_url()}/update"

    assert page in browser.get(job.get_absolute_url()).text
    assert "an environment or an image, not both" in browser.post(page).text
    assert browser.post(page, {"key:environment": "mine"}).status_code == 302
    spec = job.versions.get(number=3).spec
    assert (spec.image, spec.max_restarts) == ("python:3.12", 2)


def test_withdrawn_template_changes_nothing_for_an_import(client, route, listed, code_of):
    listed(FIRST, {"train.py": b"two\n"})
    Template.objects.update(withdrawn_at=timezone.now())

    assert client.get(route).json()["template"] == {"slug": "net", "version": 1, "has_update": False}
    assert client.post(f"{route}/update").status_code == 404
    assert code_of(route[-12:]) == {**CODE, "job.yaml": FIRST.encode()}


@pytest.mark.parametrize("key", ["stages", "presets"])
@pytest.mark.parametrize("order", ["abc", "ca"])
def test_update_keeps_the_templates_order(client, listed, code_of, key, order):
    def text(names):
        return f"{FIRST}{key}:\n" + "".join(f"  {name}:\n" for name in names)

    listed(text("ac"), CODE)
    id = client.post("/api/v1/templates/net/import").json()["id"]
    client.post(f"/api/v1/jobs/{id}/versions", {"job_file": f"# Mine\n{text('ac')}"})
    listed(text(order), CODE)

    assert client.post(f"/api/v1/jobs/{id}/update").status_code == 201
    assert list(getattr(Job.objects.get(pk=id).versions.latest("number").spec, key)) == list(order)
    assert list(load_yaml(code_of(id)["job.yaml"].decode(), "job.yaml")[key]) == list(order)
