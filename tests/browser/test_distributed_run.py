"""The whole production stack at once: a browser, two webs, workers, PostgreSQL, Redis, S3 and two nodes."""

import hashlib
from statistics import mean

import pytest
from playwright.sync_api import expect

from tests.support.stack import Stack

TRAINING_PATIENCE = 400_000  # milliseconds


@pytest.fixture
def bucket(s3):
    return s3.new_bucket()


@pytest.fixture
def stack(tmp_path, cluster, bucket):
    with Stack(tmp_path, bucket) as stack:
        cluster.register(stack)
        yield stack
        stack.stop_everything()


@pytest.mark.stack
@pytest.mark.full
@pytest.mark.timeout(600)
def test_ddp_launched_from_the_browser_trains_on_both_nodes_and_leaves_its_model_in_s3(
    stack, page, cluster, s3, bucket, tmp_path
):
    page.goto(stack.sign_in_link())
    page.locator('a[href$="/store/pytorch-ddp/launch"]').click()
    page.wait_for_url("**/launch")
    page.goto(f"{page.url}?preset=quick")  # On a large machine, Full would fit the cluster's pretend GPUs.
    page.get_by_role("button", name="Launch", exact=True).click()
    heading = page.get_by_role("heading", level=1)
    expect(heading).to_contain_text("pytorch-ddp #1")
    page.evaluate("window.neverReloaded = true")
    run = stack.get("/runs")["results"][0]["id"]

    chart = page.get_by_role("img", name="train/loss by step")
    expect(chart.locator(".js-line")).to_be_in_viewport(timeout=TRAINING_PATIENCE)
    early = chart.evaluate("({data}) => data[0].y.length")
    assert sorted(pod["spec"]["nodeName"] for pod in cluster.objects_of(run, "pods")) == ["node-1", "node-2"]
    page.wait_for_function(f"({{data}}) => data[0].y.length > {early}", arg=chart.element_handle())

    expect(heading).to_contain_text("Succeeded", timeout=TRAINING_PATIENCE)
    expect(page.get_by_role("log").get_by_text("of 2 ended with the shared weights")).to_have_count(2)
    losses = chart.evaluate("({data}) => data[0].y")
    assert mean(losses[-10:]) < mean(losses[:10]) / 2
    assert page.evaluate("window.neverReloaded")
    page.screenshot(path=tmp_path / "run.png")

    model = stack.outputs(run)["worker-0/model/model.pt"]
    name = bucket["RUNYARD_STORAGE_URL"].split("/")[2]
    keys = [each["Key"] for each in s3.client().list_objects_v2(Bucket=name)["Contents"]]
    (key,) = (key for key in keys if key.endswith(hashlib.sha256(model).hexdigest()))
    assert s3.client().get_object(Bucket=name, Key=key)["Body"].read() == model
