import pytest

from compute.models import RegistryCredential
from compute.registries import logins_for

PAGE = "/p/acme/vision/settings/registries"
LOGIN = {"registry": "ghcr.io", "username": "octo", "password": "hunter2"}


@pytest.mark.parametrize(
    ("pasted", "image"),
    [
        ("https://ghcr.io/", "ghcr.io/acme/train:1"),
        (" GHCR.io ", "ghcr.io/acme/train:1"),
        ("ghcr.io/acme/train:1", "ghcr.io/acme/other"),
        ("http://10.0.0.5:5000/v2/", "10.0.0.5:5000/train"),
        ("registry:5000", "registry:5000/train"),
        ("localhost", "localhost/train"),
        ("docker.io", "acme/train"),
        ("https://index.docker.io/v1/", "docker.io/acme/train"),
        ("registry-1.docker.io", "index.docker.io/acme/train"),
        ("https://hub.docker.com/u/acme", "acme/train"),
    ],
)
def test_pasted_registry_serves_its_images_and_no_others(api, member, project, other_project, pasted, image):
    assert api(member).post("/api/v1/registries", {**LOGIN, "registry": pasted}).status_code == 201
    assert [(each.username, each.password) for each in logins_for(project.pk, image)] == [("octo", "hunter2")]
    assert logins_for(project.pk, "quay.io/acme/train") == logins_for(other_project.pk, image) == ()


@pytest.mark.parametrize(
    ("field", "value"),
    [
        *(
            ("registry", each)
            for each in ("acme/train", "Docker Hub", "me:secret@ghcr.io", "https://", "a.io:x")
        ),
        ("username", "a:b"),
        ("password", ""),
        pytest.param("password", "x" * 20_000, id="long"),
    ],
)
def test_unfit_credentials_are_refused(api, member, field, value):
    response = api(member).post("/api/v1/registries", {**LOGIN, field: value})
    assert [problem["field"] for problem in response.json()["error"]["problems"]] == [field]


def test_password_is_replaced_and_never_shown(api, browser_of, member, viewer, project):
    api(member).post("/api/v1/registries", {**LOGIN, "password": "old"})
    html = browser_of(member).post(PAGE, {**LOGIN, "registry": "https://ghcr.io"}, follow=True).text
    assert ("Replaced the credentials for ghcr.io" in html, "hunter2" in html) == (True, False)
    assert api(viewer).get("/api/v1/registries").json()["results"] == [
        {"registry": "ghcr.io", "username": "octo"}
    ]
    assert "hunter2" not in str(RegistryCredential.objects.values().get())
    assert logins_for(project.pk, "ghcr.io/a")[0].password == "hunter2"
    assert api(member).delete("/api/v1/registries/ghcr.io").status_code == 204
    assert logins_for(project.pk, "ghcr.io/a") == ()
