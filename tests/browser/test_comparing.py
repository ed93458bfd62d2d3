"""From the table of runs to the Compare page."""

import re
import struct

import pytest
from playwright.sync_api import expect

from runyard.agent.wire import encode_batch

pytestmark = [pytest.mark.services, pytest.mark.usefixtures("signed_in")]

HOSTILE = '<img src=x onerror="window.broken=1">'
TRAIN = """
import runyard
for step in range(5):
    runyard.log({"fit/loss": runyard.params["rate"] * (5 - step), %r: step}, step=step)
"""
LIVE = """
import itertools, time, runyard
for step in itertools.count():
    runyard.log({"fit/loss": 10 + step}, step=step)
    time.sleep(0.2)
"""


@pytest.fixture(scope="module")
def sweep(_shared_server):
    server = _shared_server
    values = [(0.001, "adam"), (0.1, HOSTILE), (0.01, "sgd")]
    ids = [
        server.launch(
            "python job.py",
            files={"job.py": TRAIN % HOSTILE + f"# {rate}\n"},
            name="sweep",
            tags=["compared"],
            parameters={"rate": rate, "method": method, "width": 8},
        )
        for rate, method in values
    ]
    return [server.wait(run_id, "succeeded") for run_id in ids]


def launch_live(server):
    spec = {"name": "live", "tags": ["compared"], "parameters": {"rate": 1, "method": "sgd", "width": 8}}
    return server.run(server.launch("python job.py", files={"job.py": LIVE}, **spec))


def tracked(server, name, parameters, losses):
    """An external run that has ended."""
    run, count = server.post("/external-runs", name=name, parameters=parameters), len(losses)
    exited = {
        "kind": "exited",
        "time": 0,
        "phase": "command",
        "exit_code": 0,
        "message": "",
        "stopped": False,
    }
    header = {"seq": 1, "keys": ["loss"], "points": count, "logs": [], "live": "", "events": [exited]}
    columns = struct.pack(
        f"<{count}I{2 * count}q{count}d", *[0] * count, *range(count), *range(count), *losses
    )
    token = {"Authorization": f"Bearer {run['token']}"}
    server.call(
        "POST", f"{server.url}/agent/v1/batches", content=encode_batch(header, columns), headers=token
    )
    return run


def open_compare(page, server, runs, tab):
    page.goto(
        f"{server.url}/p/{server.project}/compare?tab={tab}" + "".join(f"&run={run['id']}" for run in runs)
    )


def tick_of(page, run):
    return page.get_by_label(f"Tick #{run['number']}", exact=True)


def test_columns_filters_and_sorting_are_in_the_address(page, server, sweep):
    page.goto(f"{server.url}/p/{server.project}/runs?tag=compared&search=sweep&column=parameter:width")
    page.get_by_text("Columns", exact=True).click()
    page.get_by_label("Search metrics and parameters").fill("fit/")
    page.get_by_label("fit/loss metric").check()
    page.get_by_label("Search metrics and parameters").fill("img")
    page.get_by_label(f"{HOSTILE} metric").check()
    expect(page.locator("[data-column]")).to_have_text(["width", "fit/loss", HOSTILE])
    page.keyboard.press("Escape")

    page.get_by_role("link", name="fit/loss").press("Enter")
    losses = page.locator("[id^=cell-][id$='-2']")
    expect(losses).to_have_text(["0.001", "0.01", "0.1"])
    expect(page.get_by_role("link", name="fit/loss")).to_be_focused()
    page.keyboard.press("Enter")
    expect(losses).to_have_text(["0.1", "0.01", "0.001"])

    page.get_by_text("Filter", exact=True).click()
    page.get_by_label("Metric or parameter").fill("method")
    page.get_by_label("Sign", exact=True).select_option("!=")
    page.get_by_label("Value").fill("sgd")
    page.keyboard.press("Enter")
    expect(losses).to_have_text(["0.1", "0.001"])
    page.reload()
    expect(losses).to_have_text(["0.1", "0.001"])
    page.get_by_role("link", name="method != sgd").click()
    expect(losses).to_have_text(["0.1", "0.01", "0.001"])
    assert page.locator("main img").count() == 0


def test_a_wrong_filter_in_the_address_is_corrected_in_place(page, server, sweep):
    page.goto(
        f"{server.url}/p/{server.project}/runs?search=sweep&where=parameter:method!=sgd&where=rate<0.05"
    )
    field, rows = page.get_by_label("Filter to correct"), page.locator("#runs tbody tr")
    expect(field).to_have_value("rate<0.05")
    expect(field).to_have_accessible_description(re.compile("names no metric or parameter"))
    expect(rows).to_have_count(2)
    field.fill("parameter:rate<0.05")
    field.press("Enter")
    expect(rows).to_have_count(1)
    page.reload()
    expect(page.locator("#run-conditions > *")).to_have_text(["method != sgd ×", "rate < 0.05 ×"])


def test_ticks_outlast_updates_and_other_pages_and_lead_to_live_overlays(page, server, sweep):
    runs = f"{server.url}/p/{server.project}/runs?tag=compared&sort=-metric:fit/loss&column="
    page.goto(runs)
    tick_of(page, sweep[0]).check()
    expect(page.get_by_role("button", name="Compare")).to_be_disabled()
    live = launch_live(server)
    cell = page.locator(f"#cell-{live['number']}-1")
    expect(cell).to_have_text(re.compile(r"^\d+$"))
    expect(cell).not_to_have_text(cell.text_content())
    expect(tick_of(page, sweep[0])).to_be_checked()
    tick_of(page, live).check()
    page.goto(f"{runs}&where=parameter:rate=0.1")
    page.get_by_label("Tick every run on this page").check()
    expect(page.get_by_text("3 ticked")).to_be_visible()
    page.get_by_role("button", name="Compare").click()

    chart = page.get_by_role("img", name="fit/loss")
    curves = "data.filter(({name}) => name === 'raw')"

    def until(condition):
        page.wait_for_function(f"({{data}}) => data && {curves}{condition}", arg=chart.element_handle())

    until(".length === 3")
    until(f"[1].x.length > {chart.evaluate(f'({{data}}) => {curves}[1].x.length')}")
    colours = chart.evaluate(f"({{data}}) => {curves}.map(({{line}}) => line.color)")
    assert len(set(colours)) == 3
    page.get_by_label(f"Show sweep #{sweep[0]['number']}").uncheck()
    until(f".map(({{line}}) => line.color).join() === '{','.join(colours[1:])}'")
    page.get_by_role("link", name="Parallel coordinates").click()
    expect(page.locator(".line")).to_have_count(2)
    assert [line.get_attribute("stroke") for line in page.locator(".line").all()] == colours[1:]
    server.stop(live["id"])
    expect(page.locator("#legend .state")).to_have_text(["Succeeded", "Stopped", "Succeeded"])


def test_a_ticked_run_that_is_deleted_is_left_out_and_unticked(page, server, sweep):
    doomed = server.wait(server.launch("true", name="doomed"), "succeeded")
    page.goto(f"{server.url}/p/{server.project}/runs")
    for run in (*sweep[:2], doomed):
        tick_of(page, run).check()
    server.call("DELETE", f"/runs/{doomed['id']}")
    page.get_by_role("button", name="Compare").click()
    expect(page.get_by_role("heading", name="Compare 2 runs")).to_be_visible()
    expect(page.get_by_text("1 of the chosen runs is left out")).to_be_visible()
    page.wait_for_load_state()
    page.go_back()
    expect(page.locator("#ticked")).to_contain_text("2 ticked")


def test_differences_follow_the_runs_shown_and_the_code_any_pair(page, server, sweep):
    open_compare(page, server, sweep, "differences")
    names = page.locator("#differences [scope=row]")
    expect(names).to_have_text(["method", "rate", "version", "code", "fit/loss", HOSTILE])
    expect(page.get_by_role("row", name="method").get_by_role("cell")).to_have_text(["adam", HOSTILE, "sgd"])
    losses = page.get_by_role("row", name="fit/loss").get_by_role("cell")
    expect(losses).to_have_text(["0.001 lowest", "0.1 highest", "0.01"])
    page.get_by_label(f"Show sweep #{sweep[1]['number']}").uncheck()
    expect(losses).to_have_text(["0.001 lowest", "0.01 highest"])
    page.get_by_label("Filter rows").fill("rate")
    expect(names).to_have_text(["rate"])
    assert page.locator("main img").count() == 0

    page.get_by_role("link", name="Code").click()
    page.get_by_label("From").select_option(sweep[1]["id"])
    page.get_by_role("button", name="Show changes").click()
    expect(page.get_by_label("Changes to job.py")).to_contain_text("-# 0.1+# 0.01")
    expect(page.get_by_text("2 of 3 shown")).to_be_visible()


def test_parallel_coordinates_place_numbers_and_text_and_pick_runs(page, server, sweep):
    open_compare(page, server, sweep, "parallel")
    expect(page.locator(".axis")).to_have_count(4)
    rate = page.get_by_role("group", name="rate, parameter")
    expect(rate).to_contain_text("parameter, log")
    expect(page.get_by_role("group", name="method, parameter")).to_contain_text("adam")
    grip = rate.locator(".axis-grip").bounding_box()
    x, middle = grip["x"] + grip["width"] / 2, grip["y"] + 0.45 * grip["height"]
    page.mouse.move(x, middle - 30)
    page.mouse.down()
    page.mouse.move(x, middle + 30, steps=3)
    page.mouse.up()
    expect(page.locator(".line:not(.outside)")).to_have_attribute("data-run", sweep[2]["id"])
    rate.press("Escape")
    rate.press("ArrowUp")
    expect(page.locator(".line:not(.outside)")).to_have_attribute("data-run", sweep[1]["id"])

    page.get_by_text("Axes", exact=True).click()
    page.get_by_label("method parameter").uncheck()
    expect(page.locator(".axis")).to_have_count(3)
    page.get_by_role("button", name="Hide the others").click()
    page.reload()
    expect(page.locator(".line")).to_have_count(1)
    page.get_by_label("All runs").check()
    expect(page.locator(".line")).to_have_count(3)
    expect(page.locator(".axis")).to_have_count(3)
    assert page.locator("main img").count() == 0


@pytest.mark.full
def test_a_hundred_runs_are_compared_and_one_more_is_refused(page, page_errors, server):
    runs = [
        tracked(server, "crowd", {"seed": n + 1, "rate": 0.9**n}, [9, 5, abs(n - 70) / 100])
        for n in range(101)
    ]
    for number in (1, 2, 3):
        page.goto(f"{server.url}/p/{server.project}/runs?search=crowd&page={number}")
        page.get_by_label("Tick every run on this page").check()
    expect(page.get_by_text("101 ticked. Up to 100 can be compared.")).to_be_visible()
    expect(page.get_by_role("button", name="Compare")).to_be_disabled()
    open_compare(page, server, runs, "metrics")
    expect(page.get_by_text("Up to 100 runs can be compared, and these are 101.")).to_be_visible()
    assert "400" in page_errors.pop()
    page.get_by_role("link", name="Compare the first 100").click()

    chart = page.get_by_role("img", name="loss")
    expect(chart.locator(".js-line")).to_have_count(100)
    curves = "({data}) => data.filter(({name}) => name === 'raw')"
    drawn = chart.evaluate(curves)
    assert [curve["y"] for curve in drawn] == [[9, 5, abs(n - 70) / 100] for n in range(100)]
    page.get_by_role("link", name=f"crowd #{runs[2]['number']}", exact=True).hover()
    on_top = f"(chart) => ({curves})(chart).at(-1).y[2] === 0.68"
    page.wait_for_function(on_top, arg=chart.element_handle())

    page.get_by_role("link", name="Differences").click()
    best = page.get_by_role("cell", name="0 lowest")
    expect(best).to_be_attached()
    expect(best).not_to_be_in_viewport()
    page.get_by_role("button", name=f"lowest #{runs[70]['number']}").click()
    expect(best).to_be_in_viewport()

    page.get_by_role("link", name="Parallel coordinates").click()
    expect(page.locator(".line")).to_have_count(100)
    expect(page.locator(".axis-kind")).to_have_text(["parameter, log", "parameter", "metric"])
