import pytest
from playwright.sync_api import expect

from tests.browser.test_panels import chart_of, finished, trace, until
from tests.browser.test_run_live import HOSTILE

pytestmark = [pytest.mark.services, pytest.mark.usefixtures("signed_in")]

SCRIPT = f"""
for step, value in enumerate([1, 1, 2, 5]):
    runyard.log({{"a": value, "b": -2 * value, "c": step, {"z/" + HOSTILE!r}: 3}}, step=step)
"""


def titles(page):
    return page.locator("#panels h3")


def choose(page, title, action):
    page.get_by_label(f"Options of {title}", exact=True).click()
    page.locator(".menu[open]").get_by_role("button", name=action).click()


def test_every_kind_of_panel_is_added_and_is_there_for_the_jobs_next_run(server, page, page_errors):
    page.goto(f"{server.url}/runs/{finished(server, SCRIPT, name='kinds')}")
    editor = page.get_by_role("dialog")

    def begin(kind, *keys):
        page.get_by_role("button", name="Add Panel").click()
        editor.get_by_label(kind, exact=True).check()
        editor.get_by_label("Title").fill(kind)
        for key in keys:
            editor.get_by_role("searchbox").fill(key)
            editor.get_by_role("searchbox").press("Enter")

    def save():
        editor.get_by_role("button", name="Save").click()
        expect(editor).to_be_hidden()

    begin("Line")
    editor.get_by_role("button", name="Save").click()
    expect(editor.get_by_role("alert")).to_have_text("Tick at least one key.")
    for key in "ab":
        editor.get_by_role("checkbox", name=key, exact=True).check()
    editor.get_by_label("Lowest y").fill("3")
    editor.get_by_label("Highest y").fill("2")
    editor.get_by_role("button", name="Save").click()
    expect(editor.get_by_label("Highest y")).to_have_attribute("aria-invalid", "true")
    assert "400" in page_errors.pop()
    editor.get_by_label("Lowest y").fill("")
    save()
    expect(chart_of(page, "Line")).to_be_focused()

    begin("Bar", "a", "b", "img src")
    save()
    begin("Scatter", "b")
    editor.get_by_label("X axis").select_option("Another metric")
    editor.get_by_label("Metric on x").fill("a")
    save()
    begin("Histogram", "a")
    editor.get_by_label("Bins").fill("2")
    save()
    begin("Single value", "a", "later")
    save()

    page.set_viewport_size({"width": 1440, "height": 1200})
    page.goto(f"{server.url}/runs/{finished(server, SCRIPT, name='kinds')}")
    expect(page.get_by_text("Some points lie beyond the y range")).to_be_visible()
    until(chart_of(page, "Line"), "data[0].y.join() === '1,1,2,5' && data[1].y.join() === '-2,-2,-4,-10'")
    bars = page.get_by_role("group", name="Bar", exact=True)
    expect(bars.get_by_role("term")).to_have_text(["a", "b", f"z/{HOSTILE}"])
    expect(bars.get_by_role("definition")).to_have_text(["5", "-10", "3"])
    widths = [bar.bounding_box()["width"] for bar in bars.locator("dd > span").all()]
    assert widths[1] == pytest.approx(2 * widths[0], rel=0.02)
    until(scatter := page.get_by_role("img", name="Scatter by a"), "data[0].mode === 'markers'")
    assert (trace(scatter, "raw")["x"], trace(scatter, "raw")["y"]) == ([1, 1, 2, 5], [-2, -2, -4, -10])
    until(page.get_by_role("img", name="Histogram as a histogram"), "data[0].y.join() === '3,1'")
    value = page.get_by_role("group", name="Single value", exact=True)
    expect(value.get_by_role("definition")).to_have_text(["5", "step 3 · min 1 · max 5"])
    expect(page.get_by_text("No points in later")).to_be_visible()


def test_panels_are_moved_edited_removed_and_reset(server, page, page_errors):
    shipped = [{"title": "One", "keys": ["a", "b"]}, {"title": "Two", "kind": "value", "keys": ["c"]}]
    run_id = finished(server, SCRIPT, name="arranged", panels=shipped)
    page.set_viewport_size({"width": 1440, "height": 1400})
    page.goto(f"{server.url}/runs/{run_id}")
    last = f"z/{HOSTILE}"
    expect(titles(page)).to_have_text(["One", "Two", "a", "b", "c", last])

    chart_of(page, "a").focus()
    for _ in range(2):
        page.keyboard.press("Shift+ArrowRight")
    expect(titles(page)).to_have_text(["One", "Two", "b", "c", "a", last])
    expect(chart_of(page, "a")).to_be_focused()
    titles(page).nth(1).drag_to(titles(page).nth(0))
    expect(titles(page)).to_have_text(["Two", "One", "b", "c", "a", last])

    choose(page, "c", "Edit")
    page.get_by_role("dialog").get_by_label("Bar").check()
    page.get_by_role("dialog").get_by_label("Title").fill("Sea")
    page.get_by_role("dialog").get_by_label("Title").press("Enter")
    expect(page.locator("#panels").get_by_role("group", name="Sea").get_by_role("definition")).to_have_text(
        "3"
    )
    choose(page, "Two", "Remove")
    expect(titles(page)).to_have_text(["One", "b", "Sea", "a", last])
    page.get_by_role("button", name="Undo").click()
    expect(titles(page)).to_have_text(["Two", "One", "b", "Sea", "a", last])
    choose(page, "b", "Pin to top")
    expect(page.locator(".panel-group").first.locator("h3")).to_have_text(["Two", "One", "b"])

    # A colleague removes a panel meanwhile, and neither change is lost.
    address = f"/runs/{run_id}/layout"
    server.call("PUT", address, json=server.get(address) | {"removed": [last]})
    choose(page, "a", "Remove")
    expect(titles(page)).to_have_text(["Two", "One", "b", "Sea"])
    assert "409" in page_errors.pop()
    page.reload()
    expect(titles(page)).to_have_text(["Two", "One", "b", "Sea"])

    page.context.set_offline(True)
    choose(page, "Sea", "Remove")
    expect(page.locator("#layout-notice")).to_contain_text("The layout was not saved.")
    page.context.set_offline(False)
    page_errors[:] = [error for error in page_errors if "ERR_INTERNET_DISCONNECTED" not in error]

    page.get_by_text("Layout", exact=True).click()
    page.get_by_role("button", name="Restore 2 removed panels").click()
    expect(titles(page)).to_have_text(["Two", "One", "b", "Sea", "a", last])
    page.get_by_text("Layout", exact=True).click()
    page.get_by_role("button", name="Reset layout").click()
    page.get_by_role("dialog").get_by_role("button", name="Reset layout").click()
    expect(titles(page)).to_have_text(["One", "Two", "a", "b", "c", last])
    assert not server.get(address)["is_saved"]
