from statistics import mean

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.services

PASSWORD = "a newcomer's password"
INSTALL_PATIENCE = 600_000  # milliseconds; the first run builds the environment


@pytest.mark.timeout(900)
def test_a_newcomer_launches_digits_and_watches_the_loss_fall_while_the_log_grows(new_server, page):
    server = new_server()
    page.goto(server.sign_in_link())
    page.get_by_role("link", name="Set a password").click()
    page.get_by_label("New password").fill(PASSWORD)
    page.get_by_label("New password").press("Enter")
    expect(page.get_by_text("Saved your password")).to_be_visible()
    page.context.clear_cookies()

    page.goto(server.url)
    page.get_by_label("Email").fill(server.get("/me")["email"])
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_role("button", name="Sign in").click()
    page.get_by_role("link", name="Job Store").click()
    page.locator('a[href$="/store/digits/launch"]').click()
    page.get_by_role("button", name="Launch", exact=True).click()
    expect(page.get_by_role("heading", name="digits #1")).to_be_visible()
    page.evaluate("window.neverReloaded = true")

    chart = page.get_by_role("img", name="train/loss by step")
    epochs = page.get_by_role("log").get_by_text("test accuracy")
    expect(chart.locator(".js-line")).to_be_in_viewport(timeout=INSTALL_PATIENCE)
    expect(epochs.last).to_be_in_viewport()
    early_points, early_lines = chart.evaluate("({data}) => data[0].y.length"), epochs.count()

    page.wait_for_function(f"({{data}}) => data[0].y.length > {early_points}", arg=chart.element_handle())
    expect(epochs.nth(early_lines)).to_be_attached()

    expect(page.get_by_role("heading", level=1)).to_contain_text("Succeeded", timeout=INSTALL_PATIENCE)
    page.wait_for_function("({data}) => data[0].x.at(-1) === 1000", arg=chart.element_handle())
    expect(epochs).to_have_count(50)
    expect(page.get_by_text("Saved the model")).to_be_in_viewport()
    losses = chart.evaluate("({data}) => data[0].y")
    assert mean(losses[-10:]) < mean(losses[:10]) / 2
    assert page.evaluate("window.neverReloaded")
