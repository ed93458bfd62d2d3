import hashlib

import pytest
from django.test import Client

from compute.models import Cluster
from runs.agent_api.tokens import token_for
from runs.models import Run
from runs.models.workspaces import Workspace, WorkspaceVolume
from runs.outputs import OVER_QUOTA
from storage.surveys import take_turn

QUOTA, PAGE = "/api/v1/storage-quotas/acme", "/p/acme/vision/settings/storage-use"


def put(client, content, root="/api/v1"):
    address = f"{root}/uploads/{hashlib.sha256(content).hexdigest()}"
    return client.put(address, content, content_type="application/octet-stream")


def test_past_the_quota_members_are_refused_but_a_running_job_loses_nothing(
    api, member, instance_admin, outsider, admitted_run
):
    client, run = api(member), admitted_run()
    assert client.get("/api/v1/storage-usage").json()["quota_bytes"] is None
    assert api(instance_admin).put(QUOTA, {"quota_bytes": 10}).json()["quota_bytes"] == 10
    offer = client.post("/api/v1/uploads", {"files": [{"sha256": "a" * 64, "size": 11}]})
    assert (offer.status_code, offer.json()["error"]["code"]) == (413, "over_quota")
    assert "of its quota of 10 bytes, and this needs 11 bytes more" in offer.text
    content = b"eleven long"
    assert put(client, content).status_code == 413
    assert put(api(outsider), content).status_code == 204

    agent = Client(headers={"Authorization": f"Bearer {token_for(run.attempts.get().replicas.get())}"})
    file = {"path": "output/a", "sha256": hashlib.sha256(content).hexdigest(), "size": 11}
    assert agent.post("/agent/v1/uploads", {"files": [file]}, "application/json").status_code == 200
    assert put(agent, content, "/agent/v1").status_code == 200
    for _ in range(2):
        listed = agent.post("/agent/v1/outputs", {"files": [file], "removed": []}, "application/json")
        assert listed.status_code == 200
    assert [event.message for event in run.events.filter(kind="warning")] == [OVER_QUOTA]
    refused = client.post("/api/v1/runs", {"job": {"command": "true"}})
    assert refused.status_code == 413 and "ask an instance admin" in refused.text

    Run.objects.update(state="stopped")
    assert client.delete(f"/api/v1/runs/{run.pk}").status_code == 204
    take_turn(run.project.organization_id)
    assert client.post("/api/v1/runs", {"job": {"command": "true"}}).status_code == 201


def test_page_shows_use_by_kind_and_sets_the_quota(api, browser_of, viewer, instance_admin, project):
    put(api(instance_admin), b"abc")
    cluster = Cluster.objects.create(name="far", kind="kubernetes")
    home = WorkspaceVolume.objects.create(cluster=cluster, organization_id=project.organization_id, size=0)
    Workspace.objects.create(project=project, name="scratch", home=home, used_bytes=2048)
    operator = browser_of(instance_admin)
    assert "without a unit" in operator.post(PAGE, {"organization": "acme", "quota_bytes": "5"}).text
    assert operator.post(PAGE, {"organization": "acme", "quota_bytes": "1Ki"}).status_code == 302
    usage = api(viewer).get("/api/v1/storage-usage").json()
    assert (usage["quota_bytes"], usage["used_bytes"]) == (1024, 2051)
    assert usage["kinds"] == {"workspaces": 2048, "new": 3}
    page = browser_of(viewer).get(PAGE).text
    assert "Acme is over its storage quota" in page and "Set a quota" not in page
    operator.post(PAGE, {"organization": "acme", "quota_bytes": ""})
    assert "It has no quota" in browser_of(viewer).get(PAGE).text


@pytest.mark.parametrize("body", [{"quota_bytes": -1}, {"quota_bytes": 2**63}, {"quota_bytes": "x"}, {}])
def test_quota_must_be_a_size(api, instance_admin, body):
    response = api(instance_admin).put(QUOTA, body)
    assert response.status_code == 400 and "quota_bytes" in response.text
