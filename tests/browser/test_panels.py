import pytest
from playwright.sync_api import expect

from tests.browser.test_run_live import HOSTILE, launch

pytestmark = [pytest.mark.services, pytest.mark.usefixtures("signed_in")]


def chart_of(page, key):
    return page.get_by_role("img", name=f"{key} by step", exact=True)


def until(chart, condition):
    """`condition` is JavaScript, about Plotly's `data` and `layout`."""
    check = f"({{data, layout}}) => data && ({condition})"
    chart.page.wait_for_function(check, arg=chart.element_handle())


def test_hostile_keys_stay_text_and_odd_values_are_marked(server, page):
    script = f"""
runyard.log({{{HOSTILE!r}: 1, "__proto__": 2}}, step=1)
for step, value in enumerate(["3", "2", "inf", "1", "-inf", "nan"]):
    runyard.log({{"loss": float(value)}}, step=step)
"""
    page.goto(f"{server.url}/runs/{launch(server, script)}")
    expect(page.get_by_role("heading", name=HOSTILE, exact=True)).to_be_visible()
    lone_point = chart_of(page, HOSTILE).locator(".point")
    expect(lone_point).to_be_visible()
    lone_point.hover(force=True)
    expect(page.locator(".chart-readout")).to_have_text(f"step 1{HOSTILE}1")
    assert page.locator("#panels :is(img, a)").count() == 0

    loss = chart_of(page, "loss")
    expect(loss.locator(".point")).to_have_count(6)
    marks = loss.evaluate("({data}) => Object.fromEntries(data.slice(2).map(({name, x}) => [name, x]))")
    assert marks == {"Infinity": [2], "-Infinity": [4], "NaN": [5]}
    expect(page.locator(".panel", has=loss).locator(".panel-value")).to_have_text("NaN")

    colour = loss.evaluate("({layout}) => layout.font.color")
    page.emulate_media(color_scheme="dark")
    until(loss, f"layout.font.color !== '{colour}'")


def test_zoom_fetches_finer_points_and_survives_updates(server, page):
    script = """
for step in itertools.count():
    runyard.log({"loss": 1 / (1 + step)}, step=step)
    if step > 50_000:
        time.sleep(0.05)
"""
    page.goto(f"{server.url}/runs/{launch(server, script)}")
    chart = chart_of(page, "loss")
    until(chart, "data[0].x.at(-1) > 50000")
    coarse = chart.evaluate("({data}) => data[0].x")
    box = chart.bounding_box()
    page.mouse.move(box["x"] + 400, box["y"] + 100)
    page.mouse.down()
    page.mouse.move(box["x"] + 450, box["y"] + 100, steps=5)
    page.mouse.up()
    expect(page.get_by_role("button", name="Reset zoom")).to_be_visible()
    first, last = chart.evaluate("({layout}) => layout.xaxis.range")
    assert 0 < first < last < 50_000

    had = sum(first <= step <= last for step in coarse)
    until(chart, f"data[0].x.filter((step) => step >= {first} && step <= {last}).length > {5 * had}")
    until(chart, f"data[0].x.at(-1) > {chart.evaluate('({data}) => data[0].x.at(-1)')}")
    assert chart.evaluate("({layout}) => layout.xaxis.range") == [first, last]

    chart.press("0")
    until(chart, "layout.xaxis.range[1] > 50000")


def test_of_many_keys_only_those_in_view_are_drawn(server, page):
    run_id = launch(server, 'runyard.log({**{f"layer/{n}": n for n in range(2000)}, "train/loss": 1})')
    server.wait(run_id, "succeeded")
    page.goto(f"{server.url}/runs/{run_id}")
    expect(chart_of(page, "train/loss").locator(".point")).to_be_in_viewport()
    expect(page.get_by_role("log")).to_be_in_viewport()
    assert page.locator(".panel-plot:has(svg)").count() < 20

    page.get_by_label("Filter metrics").fill("layer 1999")
    expect(chart_of(page, "layer/1999").locator(".point")).to_be_in_viewport()
    page.reload()
    expect(page.get_by_text("1 of 2,001 keys")).to_be_visible()
