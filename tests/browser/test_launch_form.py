"""What the way from the Job Store to the table of runs adds with JavaScript."""

import re

import pytest
from playwright.sync_api import expect

pytestmark = [pytest.mark.services, pytest.mark.usefixtures("signed_in")]


def test_form_is_checked_while_typing_and_switches_to_yaml_and_back(page, server):
    page.get_by_label("Search templates").press_sequentially("scikit")
    expect(page.get_by_role("article")).to_have_count(1)
    expect(page).to_have_url(re.compile("search=scikit"))
    page.get_by_role("link", name="Launch Handwritten digits").click()
    verdict, epochs = page.locator("#verdict"), page.get_by_label("epochs")
    expect(verdict).to_contain_text("Starts now")

    epochs.fill("0")
    expect(epochs).to_have_accessible_description(re.compile("below the minimum"))
    expect(epochs).to_have_attribute("aria-invalid", "true")
    expect(verdict).to_contain_text("Cannot launch")
    page.keyboard.press("Home")
    page.keyboard.type("2")  # lands in the field only if it has kept the focus
    expect(verdict).to_contain_text("Starts now")
    expect(epochs).not_to_have_attribute("aria-invalid", "true")

    page.get_by_role("button", name="YAML").click()
    editor = page.get_by_label("job.yaml")
    expect(editor).to_have_value(re.compile("default: 20\n"))
    editor.fill("command: echo hi\nparameters: {epochs: 21}\nmax_restarts: many")
    expect(editor).to_have_accessible_description(re.compile("Line 3"))
    editor.fill("command: echo hi\nparameters: {epochs: 21}")
    page.get_by_role("button", name="Form").click()
    expect(epochs).to_have_value("21")

    epochs.press("Enter")
    page.wait_for_url(re.compile("/runs/"))
    run = server.run(page.url.rpartition("/")[2])
    assert (run["parameters"], run["spec"]["command"]) == ({"epochs": 21}, "echo hi")


def test_double_click_makes_one_run_and_going_back_to_change_a_value_another(page, server):
    page.get_by_role("link", name="Launch Handwritten digits").click()
    for name in ("clicked twice", "went back"):
        page.get_by_label("Run name").fill(name)
        page.get_by_role("button", name="Launch").dblclick()
        page.wait_for_url(re.compile("/runs/"))
        assert len(server.get("/runs", search=name)["results"]) == 1
        page.go_back()


def test_table_of_runs_changes_in_place_and_keeps_focus_and_selection(page, server):
    page.get_by_role("link", name="Runs", exact=True).click()
    run_id = server.launch("sleep 600", name="watched")
    row = page.get_by_role("row").filter(has_text="watched")
    expect(row).to_contain_text("Running")
    row.get_by_role("link").focus()
    row.locator("a bdi").evaluate("name => getSelection().selectAllChildren(name)")
    server.stop(run_id)
    expect(row).to_contain_text("Stopped")
    expect(row.get_by_role("link")).to_be_focused()
    assert page.evaluate("getSelection().toString()") == "watched"

    page.evaluate("getSelection().empty()")
    server.launch("true", name="newcomer")
    expect(page.get_by_role("link", name="newcomer")).to_be_visible()
    expect(row.get_by_role("link")).to_be_focused()
