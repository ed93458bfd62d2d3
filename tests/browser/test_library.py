import hashlib
import random

import pytest
from playwright.sync_api import expect

pytestmark = [pytest.mark.services, pytest.mark.usefixtures("signed_in")]

# Around SHA-256's block, and one for each way of sending. The largest is a whole number of chunks.
SIZES = (0, 55, 56, 64, 2**20 + 1, 20 * 2**20)


def test_a_folder_is_uploaded_and_browsed_and_a_model_is_released_in_one_click(
    server, page, page_errors, tmp_path
):
    files = {f"sizes/{size}": random.Random(size).randbytes(size) for size in SIZES} | {".note": b"<b>text"}
    (tmp_path / "chosen/sizes").mkdir(parents=True)
    for path, content in files.items():
        (tmp_path / "chosen" / path).write_bytes(content)
    page.get_by_role("link", name="Data", exact=True).click()
    page.get_by_role("link", name="Upload", exact=True).click()
    page.get_by_label("Name").fill("no name")
    page.get_by_label("A folder").set_input_files(tmp_path / "chosen")
    page.get_by_role("button", name="Upload").click()
    expect(page.locator("#name-error")).to_contain_text("cannot be a name")
    assert "400" in page_errors.pop()
    page.get_by_label("Name").fill("browsed")
    page.get_by_role("button", name="Upload").click()
    page.get_by_role("link", name=".note", exact=True).click()
    expect(page.get_by_role("group", name="The file's text")).to_have_text("<b>text")
    listed = server.get("/datasets/browsed/versions/1/files")["results"]
    hashes = {path: hashlib.sha256(content).hexdigest() for path, content in files.items()}
    assert {file["path"]: file["sha256"] for file in listed} == hashes

    mounts = [{"dataset": "browsed", "path": "/data"}]
    run = server.launch("cp /data/.note $RUNYARD_MODEL_DIR/weights", name="clicked", mounts=mounts)
    server.wait(run, "succeeded")
    page.goto(f"{server.url}/runs/{run}/outputs")
    page.get_by_role("button", name="Release model").click()
    expect(page.get_by_role("link", name="weights", exact=True)).to_be_visible()
    page.get_by_role("link", name="browsed@1").click()
    page.get_by_role("navigation", name="Dataset").get_by_role("link", name="Runs").click()
    expect(page.get_by_role("row", name="clicked")).to_contain_text("Mounted it at /data")
