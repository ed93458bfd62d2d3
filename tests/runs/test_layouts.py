import pytest

from accounts.models import Project
from runs.models import Run

SHIPPED = [{"title": "Loss", "keys": ["train/loss", "test/loss"], "log_y": True}]
MINE = [{"kind": "bar", "keys": ["accuracy"]}]


@pytest.fixture
def client(api, member):
    return api(member)


def address(run):
    return f"/api/v1/runs/{run.pk}/layout"


def save(client, run, **layout):
    response = client.put(address(run), layout)
    assert response.status_code == 200, response.text
    return response.json()


def read(client, run):
    return client.get(address(run)).json()


def test_a_layout_is_saved_for_every_run_of_the_job_until_it_is_reset(client, admitted_run):
    first, other_job = admitted_run(name="a", panels=SHIPPED), admitted_run(name="b")
    shipped = read(client, first)
    assert (shipped["panels"], shipped["is_saved"]) == (SHIPPED, False)

    layout = {
        "panels": MINE,
        "edited": {"lr": {"keys": ["lr"], "log_y": True}},
        "removed": ["x"],
        "order": ["b"],
    }
    save(client, first, **layout)
    next_version = admitted_run(name="a", command="false")
    assert read(client, next_version).items() >= (layout | {"is_saved": True}).items()
    assert read(client, other_job)["panels"] == []

    assert client.delete(address(first)).json() == shipped == read(client, first)


def test_a_new_versions_panels_arrive_unless_those_on_top_were_changed(client, admitted_run):
    run = admitted_run(name="a", panels=SHIPPED)
    save(client, run, **read(client, run) | {"removed": ["x"]})
    newer = admitted_run(name="a", panels=MINE)
    assert read(client, newer).items() >= {"panels": MINE, "removed": ["x"]}.items()
    save(client, newer, panels=[])
    assert read(client, run)["panels"] == []


def test_tenants_who_launch_one_template_keep_their_own_layouts(
    api, member, outsider, other_project, store, local_group, sandbox_assumed
):
    local_group.organizations.add(other_project.organization)
    clients = api(member), api(outsider)
    launches = [client.post("/api/v1/runs", {"template": "digits"}) for client in clients]
    assert [each.status_code for each in launches] == [201, 201], [each.text for each in launches]
    ours, theirs = (Run.objects.get(pk=each.json()["id"]) for each in launches)
    assert ours.version == theirs.version

    save(clients[0], ours, panels=MINE)
    assert read(clients[1], theirs)["panels"][0] == SHIPPED[0]
    save(clients[1], theirs, panels=[])
    clients[1].delete(address(theirs))
    assert read(clients[0], ours)["panels"] == MINE


def test_external_runs_share_a_layout_by_name_within_a_project(client, admitted_run, project):
    launched, *runs = (admitted_run(name=name) for name in ("a", "a", "a", "b", "a"))
    Run.objects.exclude(pk=launched.pk).update(version=None, group=None)
    sibling = Project.objects.create(organization=project.organization, name="Audio", slug="audio")
    Run.objects.filter(pk=runs[3].pk).update(project=sibling)
    save(client, runs[0], panels=MINE)
    assert [read(client, run)["panels"] for run in (*runs, launched)] == [MINE, MINE, [], [], []]


def test_a_stale_revision_changes_nothing(client, admitted_run):
    run = admitted_run()
    seen = read(client, run)
    newer = save(client, run, **seen | {"removed": ["theirs"]})
    assert client.put(address(run), seen | {"removed": ["mine"]}).status_code == 409
    assert read(client, run) == newer


@pytest.mark.parametrize(
    ("body", "field"),
    [
        ([], None),
        ({"panel": []}, "panel"),
        ({"panels": [{"keys": ["a"], "kind": "pie"}]}, "panels.0.kind"),
        ({"panels": [{"keys": ["a"]}] * 201}, "panels"),
        ({"edited": []}, "edited"),
        ({"edited": {"a": {"keys": []}}}, "edited.a.keys"),
        ({"removed": ["a\0"]}, "removed.0"),
        ({"order": [1]}, "order.0"),
        ({"revision": 1}, "revision"),
    ],
)
def test_a_bad_layout_is_refused_by_field_and_the_old_one_stays(client, admitted_run, body, field):
    run = admitted_run()
    before = save(client, run, panels=MINE)
    response = client.put(address(run), body)
    assert response.status_code == 400
    assert [problem["field"] for problem in response.json()["error"]["problems"]] == [field]
    assert read(client, run) == before


def test_a_viewer_reads_the_layout_and_is_offered_no_editing(api, viewer, member, browser_of, admitted_run):
    run = admitted_run(panels=SHIPPED)
    assert read(api(viewer), run)["panels"] == SHIPPED
    assert api(viewer).put(address(run), {"panels": []}).status_code == 403
    pages = [browser_of(user).get(run.get_absolute_url()).text for user in (viewer, member)]
    assert ["Add Panel" in page for page in pages] == [False, True]
