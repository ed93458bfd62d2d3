import re

import pytest
from playwright.sync_api import expect

pytestmark = [pytest.mark.services, pytest.mark.usefixtures("signed_in")]
JOB = {
    "name": "sized",
    "command": "true",
    "parameters": {"epochs": 1, "seed": 0},
    "presets": {"quick": {}, "full": {"parameters": {"epochs": 100}, "resources": {"gpus": 64}}},
}


def test_choosing_a_preset_refills_the_form(page, server):
    job = server.post("/jobs", job=JOB)
    page.goto(f"{server.url}/p/{job['project']}/jobs/{job['id']}/launch")
    quick, full = (page.get_by_role("button", name=re.compile(f"^{name}")) for name in ("Quick", "Full"))
    expect(quick).to_have_attribute("aria-pressed", "true")
    expect(full).to_contain_text("can never start")

    page.get_by_label("seed").fill("7")
    full.press("Enter")
    expect(page.get_by_label("epochs")).to_have_value("100")
    expect(page.locator("#verdict")).to_contain_text("Cannot launch")
    expect(full).to_be_focused()

    quick.click()
    expect(page.locator("#verdict")).to_contain_text("Starts now")
    page.get_by_role("button", name="Launch").click()
    expect(page.locator("#preset")).to_have_text("Preset Quick")
    assert server.run(page.url.rpartition("/")[2])["parameters"] == {"epochs": 1, "seed": 7}


def test_page_of_a_stage_that_has_ended_follows_the_later_ones(page, server):
    last = server.post(
        "/runs", job={"stages": {"first": {"command": "true"}, "last": {"command": "sleep 600"}}}
    )
    page.goto(server.wait(last["stages"][0]["id"], "succeeded")["url"])
    server.stop(last["id"])
    expect(page.get_by_role("navigation", name="Stages").get_by_role("link").last).to_contain_text("Stopped")
