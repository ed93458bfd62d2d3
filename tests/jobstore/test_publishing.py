import hashlib
from datetime import timedelta

import pytest
from django.utils import timezone

from accounts.models import Organization, Project
from compute.models import Usage
from jobstore.builtin import list_builtin_templates
from jobstore.models import Template
from jobstore.publishing import scan
from jobstore.publishing.scan import Scanner
from runs.models import Run

pytestmark = pytest.mark.usefixtures("sandbox_assumed")
RANDOM = "q7Lm2Xv9Rt4Kp8Zw3Nc6Hb1Jd5Fg0Sy7Ua2E"


@pytest.fixture
def call(api):
    def send(user, method, path, status=None, **body):
        response = getattr(api(user), method)(f"/api/v1{path}", body)
        assert response.status_code == status if status else response.status_code < 300, response.text
        return response.json() if response.content else None

    return send


@pytest.fixture
def save(api, call, member):
    """Saves a version of the job "net", and returns the address that publishes it."""

    def version(files=None, **spec):
        manifest = []
        for path, text in (files or {}).items():
            content = text if isinstance(text, bytes) else text.encode()
            sha256 = hashlib.sha256(content).hexdigest()
            api(member).put(f"/api/v1/uploads/{sha256}", content, content_type="application/octet-stream")
            manifest.append({"path": path, "sha256": sha256, "size": len(content)})
        jobs = call(member, "get", "/jobs")["results"]
        address = f"/jobs/{jobs[0]['id']}/versions" if jobs else "/jobs"
        call(member, "post", address, job={"name": "net", "command": "true", **spec}, files=manifest)
        return f"/jobs/{call(member, 'get', '/jobs')['results'][0]['id']}/publish"

    return version


def test_defaults_are_enough_and_only_a_change_makes_a_version(call, save, member, outsider):
    address = save({"README.md": "# Net\r\n\r\nIt *learns*."}, resources={"gpus": 1}, secrets=["HF_TOKEN"])
    first = call(member, "post", address)
    wanted = {"title": "net", "summary": "It learns.", "category": "single-gpu", "secrets": ["HF_TOKEN"]}
    assert first.items() >= wanted.items()
    assert not call(member, "post", address)["changed"]
    assert call(member, "post", address, title="Mine")["version"] == 1
    second = call(member, "post", save({"README.md": "New."}))
    assert [second[key] for key in ("slug", "version", "title", "summary")] == [
        first["slug"],
        2,
        "Mine",
        "New.",
    ]
    assert call(outsider, "get", "/templates")["results"] == []
    for wanted, count in (({"hardware": "cpu", "publisher": "acme"}, 1), ({"framework": "Ray"}, 0)):
        assert len(call(member, "get", "/templates", **wanted)["results"]) == count


def test_others_see_only_what_was_approved(call, save, member, outsider, instance_admin, browser_of):
    page = f"/templates/{call(member, 'post', save(command='echo private'))['slug']}"
    address = save(command="echo two")
    review = call(member, "post", address, audience="installation")["review"]["id"]
    call(outsider, "get", page, 404)
    call(instance_admin, "post", f"/reviews/{review}/approve")
    seen = call(outsider, "get", page)
    assert [each["number"] for each in seen["versions"]] == [2]

    replaced = call(member, "post", address, title="Renamed")["review"]["id"]
    review = call(member, "post", save({"a.py": "x = 3"}, command="echo three"))["review"]["id"]
    call(instance_admin, "post", f"/reviews/{replaced}/approve", 409)
    html = browser_of(instance_admin).get(f"/reviews/{review}").text
    assert all(line in html for line in ("+Title: Renamed", "-command: echo two", "+x = 3"))
    call(instance_admin, "post", f"/reviews/{review}/reject", 400)
    call(instance_admin, "post", f"/reviews/{review}/reject", note="Say more.")
    assert call(member, "get", address)["review"]["note"] == "Say more."
    assert "Say more." not in browser_of(outsider).get(f"/p/globex/speech/store/{seen['slug']}").text
    call(member, "post", address, 409, audience="organization")
    assert call(outsider, "get", page) == seen
    assert call(instance_admin, "post", address)["version"] == 3


def test_a_run_outlives_the_job_and_the_listing(call, save, member, outsider, instance_admin, local_group):
    local_group.organizations.add(outsider.memberships.get().organization)
    address = save({"a.py": "x"}, secrets=["KEY"])
    call(member, "put", "/secrets/KEY", value="the publisher's")
    slug = call(instance_admin, "post", address, audience="installation")["slug"]
    assert "no secret KEY" in str(call(outsider, "post", "/runs", 400, template=slug))
    call(outsider, "put", "/secrets/KEY", value="the launcher's")
    run = call(outsider, "post", "/runs", template=slug)
    call(outsider, "post", f"/templates/{slug}/withdraw", 403)
    call(member, "post", f"/templates/{slug}/withdraw")
    assert call(member, "post", address, title="Private again")["slug"] != slug
    call(member, "delete", address.removesuffix("/publish"))
    assert call(outsider, "get", "/templates")["results"] == []
    again = call(outsider, "post", f"/runs/{run['id']}/launch-again")
    assert (again["job"], again["version"]) == (slug, 1)
    code = call(outsider, "get", f"/runs/{again['id']}/code")
    assert [file["path"] for file in code["files"]] == ["a.py"]


def test_credentials_stop_it_by_place_and_never_by_value(call, save, member):
    call(member, "put", "/secrets/KEY", value="correct horse")
    files = {
        ".env": "A=1",
        "a/key.txt": f"\n-----BEGIN OPENSSH PRIVATE KEY-----\r\n{RANDOM}",
        "hub.py": f'import os\n\nlogin("hf_{RANDOM}")',
        "aws.ini": f"\naws_secret_access_key = {RANDOM}".encode("utf-16"),
        "cluster": "clusters: []\nkind: Config\nusers: []",
        "own.py": "\n\n\nx = 'correct horse'",
        ".env.example": "HF_TOKEN=hf_" + "x" * 34,
        "fine.py": f'token = os.environ["HF_TOKEN"]\nsha = "{RANDOM}"\nurl = "pg://user:password@host"',
    }
    refusal = str(call(member, "post", save(files), 400, description=f"Use ghp_{RANDOM}"))
    places = {(".env", 1), ("a/key.txt", 2), ("hub.py", 3), ("aws.ini", 2), ("cluster", 2), ("own.py", 4)}
    assert all(f"'file': '{path}', 'line': {line}" in refusal for path, line in places), refusal
    assert "'description'" in refusal
    assert not any(text in refusal for text in (RANDOM, "correct horse", "fine.py", ".env.example"))
    address = save(command="echo correct horse", parameters={"word": "correct horse"})
    refusal = str(call(member, "post", address, 400))
    assert "'command'" in refusal
    assert "'parameters.word'" in refusal
    assert not Template.objects.exists()


def test_builtin_templates_pass_the_scan(project):
    list_builtin_templates()
    scanner, versions = Scanner(project), [each.version for each in Template.objects.all()]
    assert versions
    assert [p for v in versions for p in (*scanner.in_spec(v.spec), *scanner.in_code(v.snapshot))] == []


def test_what_is_not_scanned_or_cannot_run_elsewhere_is_said(call, save, member, monkeypatch):
    monkeypatch.setattr(scan, "MAX_FILES", 1)
    address = save({"a": "1", "b": "22", "c.zip": "3"}, roles={"worker": {"group": "ours"}})
    assert "credentials: b, c.zip." in call(member, "post", address)["warnings"][0]
    assert "roles.worker.group" in str(call(member, "post", address, 400, audience="installation"))
    assert "Finish the job" in str(call(member, "post", save(unfinished=["No command."]), 400))


def test_track_record_hides_few_runs_and_one_tenants_price(call, store, member, local_group):
    run_id, now = call(member, "post", "/runs", template="digits")["id"], timezone.now()

    def record_after(tenant, *minutes, price=None, state="succeeded"):
        organization = Organization.objects.get_or_create(slug=tenant)[0]
        project = Project.objects.get_or_create(organization=organization, slug="vision")[0]
        for each in minutes:
            run = Run.objects.get(pk=run_id)
            run.pk, run.project, run.state, run.number = None, project, state, Run.objects.count() + 1
            run.save(force_insert=True)
            held = {"started_at": now - timedelta(minutes=each), "ended_at": now, "price_per_hour": price}
            Usage.objects.create(
                owner=run.pk,
                group=local_group,
                organization=organization,
                requests=[],
                priority=0,
                gpu_model="A100",
                **held,
            )
        record = call(member, "get", "/templates/digits/track-record")
        return (
            record["launches"],
            record["success_rate"],
            [tuple(row.values())[1:] for row in record["by_gpu_model"]],
        )

    own = (True, 3, 1200.0, "1.0000")
    record_after("acme", 1, state="failed")
    assert record_after("acme", 10, 20, 90, price=3) == (5, 0.75, [own])
    assert record_after("b", 61, 61, 61, 61, price=7) == (9, 0.75, [own])
    assert record_after("c", 61, price=2) == (10, 0.89, [(False, 5, 3700.0, None), own])
    assert record_after("d", 61, price=4)[2] == [(False, 6, 3700.0, "4.1000"), own]
