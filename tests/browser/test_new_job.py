import zipfile

import pytest
from playwright.sync_api import expect

pytestmark = [pytest.mark.services, pytest.mark.usefixtures("signed_in")]

TASK = "name: pasted\nenvs: {API_TOKEN: q7Lm2Xv9Rt4Kp8Zw}\nresources: {cloud: aws}\nrun: echo hello\n"


def test_a_pasted_file_is_checked_and_then_saved_without_its_secret(server, page):
    page.goto(f"{server.url}/p/{server.project}/jobs/new?from=paste")
    page.get_by_label("Job file").fill(TASK)
    page.get_by_role("button", name="Check").click()
    expect(page.locator("#outcome")).to_contain_text("resources.cloud")
    expect(page.get_by_label("Job file")).to_have_value(TASK)

    page.get_by_label("Name").fill("from another platform")
    page.get_by_role("button", name="Create job").click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("from another platform")
    expect(page.get_by_role("region", name="job.yaml")).to_contain_text("API_TOKEN")
    assert "q7Lm2Xv9" not in page.content()


def test_an_archive_stays_chosen_while_its_command_is_supplied(server, page, tmp_path):
    with zipfile.ZipFile(tmp_path / "zipped.zip", "w") as archive:
        archive.writestr("code/train.py", "print(1)")
    page.goto(f"{server.url}/p/{server.project}/jobs/new?from=archive")
    page.get_by_label("Archive").set_input_files(tmp_path / "zipped.zip")
    page.get_by_role("button", name="Create job").click()
    expect(page.locator("form.new-job")).to_contain_text("No job file was found")

    page.get_by_label("Command").fill("python train.py")
    page.get_by_role("button", name="Create job").click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("zipped")
    page.get_by_role("link", name="Source Code").click()
    expect(page.get_by_role("region", name="train.py")).to_contain_text("print(1)")
