import re

import pytest
from playwright.sync_api import expect

pytestmark = [pytest.mark.services, pytest.mark.usefixtures("signed_in")]

SCRIPT = """
special = {700: "<b>a \\x1b[1mNee\\x1b[0mdle</b>", 9000: "needle two", 12000: "ValueError: bad shape"}
for n in range(1, 30_001):
    print(special.get(n, f"step {n} error_rate=0.1"))
"""


def test_search_first_error_and_a_lines_address(server, page):
    run_id = server.launch("python job.py", files={"job.py": SCRIPT})
    server.wait(run_id, "succeeded")
    page.goto(f"{server.url}/runs/{run_id}/logs")
    box, matches = page.get_by_role("searchbox"), page.get_by_role("region", name="Matches")
    chosen = page.get_by_role("log").locator("[aria-current]")

    def expect_chosen(text):
        expect(chosen.locator(".log-text")).to_have_text(text)
        expect(chosen).to_be_in_viewport()

    box.fill("needle")
    expect(matches.get_by_role("status")).to_have_text("2 matches")
    box.press("Enter")
    expect_chosen("<b>a Needle</b>")
    expect(chosen.locator("mark")).to_have_text(["Nee", "dle"])
    expect(page.get_by_text("step 699 ")).to_be_in_viewport()
    box.press("Enter")
    expect_chosen("needle two")
    page.reload()
    expect_chosen("needle two")
    page.get_by_label("Match case").check()
    expect(matches.get_by_role("status")).to_have_text("1 match")

    box.fill("step")
    expect(matches.get_by_role("status")).to_have_text("200 matches in the first 0% of the log")
    matches.get_by_role("button", name="Find more").click()
    expect(matches.get_by_role("link")).to_have_count(400)

    page.get_by_role("button", name="First error").click()
    expect_chosen("ValueError: bad shape")
    expect(matches.get_by_role("status")).to_have_text("1 of 1 error")
    box.press("Escape")
    expect(matches).to_be_hidden()

    page.locator(".log-line", has_text="step 12001 ").locator(".log-number").click()
    number = chosen.get_attribute("data-number")
    expect(page).to_have_url(re.compile(rf"/logs\?line={number}$"))
    page.get_by_role("button", name="Jump to latest").click()
    expect(page.get_by_text("step 30000 ")).to_be_in_viewport()
    page.get_by_label("Go to line").fill(f"{int(number):,}")
    page.keyboard.press("Enter")
    expect_chosen("step 12001 error_rate=0.1")
