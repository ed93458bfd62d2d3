from runyard.cli.api import Api, Json
from runyard.cli.runs import STATE_STYLES
from runyard.cli.terminal import Cell, note, print_json, print_table


def list_jobs(api: Api, filters: Json, *, as_json: bool) -> None:
    listing = api.listing("/jobs", project=api.project, **filters)
    if as_json:
        print_json(listing)
    elif listing["results"]:
        print_table(["NAME", "VERSION", "LAST RUN", "TEMPLATE", "TAGS"], map(_row, listing["results"]))
        note("To launch one: runyard launch job:NAME[@VERSION]", "dim")
    elif any(filters.values()):
        note("No job matches.")
    else:
        note("There are no jobs yet. Launch a job file, or run: runyard store import SLUG")


def _row(job: Json) -> list[Cell]:
    run, origin = job["last_run"], job["template"]
    last_run: Cell = (f"#{run['number']} {run['state']}", STATE_STYLES.get(run["state"], "")) if run else "-"
    template = f"{origin['slug']}{' (has an update)' * origin['has_update']}" if origin else "-"
    return [job["name"], str(job["version"]), last_run, template, ", ".join(job["tags"])]
