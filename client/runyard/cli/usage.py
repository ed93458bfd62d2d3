"""Hours and cost."""

import sys

from runyard.cli.api import Api, Json
from runyard.cli.terminal import is_terminal, note, print_json, print_table, say


def show_usage(api: Api, query: Json, *, as_json: bool) -> None:
    report = api.get("/usage", **query)
    if as_json:
        print_json(report)
        return
    period = f"from {report['from']} to {report['to']} (UTC, both included)"
    if not report["results"]:
        note(f"No usage {period}.")
        return
    note(f"Usage {period}.")
    about = ["project"] if report["by"] == "run" else []
    headings = [report["by"], *about, "runs", "GPU-hours", "CPU-hours"]
    rows = [*report["results"], {"name": "Total", "project": "", **report["total"]}]
    fields = ("name", *about, "runs", "gpu_hours", "cpu_hours")
    print_table(
        [*map(str.upper, headings), f"COST ({report['currency']})"],
        ([*(str(row[field]) for field in fields), row["cost"] or "none"] for row in rows),
    )
    if report["by"] == "tag":
        note("A run counts under each of its tags, and once in the total.")


def export_usage(api: Api, query: Json) -> None:
    with api.stream("GET", "/usage.csv", query) as response:
        sheet = response.read()
    if is_terminal(sys.stdout):
        for line in sheet.decode("utf-8-sig").removesuffix("\r\n").split("\r\n"):
            say(line)
    else:
        sys.stdout.buffer.write(sheet)
        sys.stdout.buffer.flush()
