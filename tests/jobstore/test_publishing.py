import hashlib

import pytest

from jobstore.builtin import list_builtin_templates
from jobstore.models import Template
from jobstore.publishing import scan
from jobstore.publishing.scan import Scanner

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


def test_a_jobs_page_tells_where_it_is_listed_and_how_its_review_went(
    call, save, member, instance_admin, browser_of
):
    address, browser = save(), browser_of(member)
    page = f"/p/acme/vision{address.removesuffix('/publish')}"
    assert "Published as" not in browser.get(page).text
    template = call(member, "post", address, audience="installation")
    html = browser.get(page).text
    assert all(text in html for text in (f"/store/{template['slug']}", "for your organization", "is pending"))
    call(instance_admin, "post", f"/reviews/{template['review']['id']}/reject", note="<b>Say more.")
    assert "&lt;b&gt;Say more." in browser.get(page).text
    call(member, "post", f"/templates/{template['slug']}/withdraw")
    assert "(withdrawn)" in browser.get(page).text


def test_new_versions_and_withdrawal_leave_an_import_as_it_is(call, save, member, outsider, instance_admin):
    slug = call(instance_admin, "post", save({"a.py": "1"}), audience="installation")["slug"]
    job = f"/jobs/{call(outsider, 'post', f'/templates/{slug}/import')['id']}"
    imported = call(outsider, "get", f"{job}/versions/1")

    address = save({"a.py": "2"})
    call(member, "post", address)
    assert not call(outsider, "get", job)["template"]["has_update"]
    call(instance_admin, "post", address)
    assert call(outsider, "get", job)["template"]["has_update"]
    call(member, "post", f"/templates/{slug}/withdraw")
    call(outsider, "get", f"{job}/update", 404)
    assert (call(outsider, "get", job)["version"], call(outsider, "get", f"{job}/versions/1")) == (
        1,
        imported,
    )
