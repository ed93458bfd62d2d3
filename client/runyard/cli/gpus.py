"""What is free in each resource group, and what that is good for."""

import re
import sys

from runyard.cli.api import Api, Json
from runyard.cli.errors import Failure, Unavailable
from runyard.cli.terminal import note, print_fields, print_json, print_table, say
from runyard.cli.wording import counted, hourly, size_text

COUNTS = ("total", "full", "fragmented", "shared_free", "used", "unavailable")


def show_gpus(api: Api, group: str | None, *, as_json: bool) -> None:
    if group is None:
        groups = api.listing("/groups")["results"]
        overviews = [_overview_or_outage(api, each["name"]) for each in groups]
    elif re.fullmatch(r"[\w-]+", group):
        groups, overviews = [api.get(f"/groups/{group}")], [api.get(f"/groups/{group}/gpus")]
    else:
        raise Failure(f'"{group}" is not the name of a resource group. See: runyard gpus')
    if as_json:
        print_json(overviews[0] if group else {"results": overviews, "next": None})
        return
    if not overviews:
        note("Your organization has no resource group. Ask an instance admin to grant it one.")
    for index, (each, overview) in enumerate(zip(groups, overviews, strict=True)):
        if index:
            say("")
        is_priced = each["kind"] == "pay_as_you_go"
        types = api.listing(f"/groups/{each['name']}/instance-types")["results"] if is_priced else None
        _print(overview, types, is_autoscaled=bool(each["autoscale"]))


def _overview_or_outage(api: Api, name: str) -> Json:
    try:
        return api.get(f"/groups/{name}/gpus")
    except Unavailable as failure:
        return {"group": name, "outage": " ".join(failure.args)}


def _print(overview: Json, types: list[Json] | None, *, is_autoscaled: bool) -> None:
    """`types` is None for a reserved group."""
    simulated = " (simulated: nothing can be launched on it)" if overview.get("simulated") else ""
    say(f"Resource group {overview['group']}{'' if types is None else ', pay as you go'}{simulated}", "bold")
    if "outage" in overview:
        say(f"Its capacity is unknown. {overview['outage']}", "red")
        return
    if is_autoscaled:
        say("Its nodes stand for the pool at its largest. The cluster chooses and starts the real ones.")
    counts = overview["results"]
    if counts:
        rows = ([count["model"], *(f"{count[name]:g}" for name in COUNTS)] for count in counts)
        print_table(["MODEL", *(name.removesuffix("_free").upper() for name in COUNTS)], rows)
    else:
        say("It has no GPUs.")
    fits = [fit for fit in overview["largest_fits"] if fit["model"] or not counts]
    fields = [
        ("Fits now", [_fit_line(fit) for fit in fits] or ["Nothing"]),
        ("To free a node", [_move_line(move) for move in overview["fewest_moves"] if not is_autoscaled]),
        ("Instance types", [_type_line(each) for each in sorted(types or [], key=_price)]),
        ("Queue", [f"{counted(overview['queued'], 'run')} waiting" if overview["queued"] else "Empty"]),
    ]
    print_fields(fields, sys.stdout)


def _price(instance: Json) -> float:
    return float(instance["price_per_hour"])


def _type_line(instance: Json) -> str:
    parts = [f"{instance['gpus']:g} {instance['gpu_type'] or 'GPU'}" if instance["gpus"] else "no GPU"]
    parts += [f"{instance['cpus']:g} CPUs"] if instance["cpus"] else []
    parts += [size_text(instance["memory"])] if instance["memory"] else []
    price = hourly(instance["price_per_hour"], instance["currency"])
    return f"{instance['name']}: {', '.join(parts)}, {price}"


def _fit_line(fit: Json) -> str:
    gpus = f"{fit['gpus']:g} {fit['model']}, " if fit["model"] else ""
    return f"{counted(fit['nodes'], 'node')} of {gpus}{fit['cpus']:g} CPUs, {size_text(fit['memory'])}"


def _move_line(move: Json) -> str:
    caveat = "" if move["has_room"] else " (no room found on partly used nodes)"
    runs = counted(move["runs"], "run")
    return f"move {runs} off {move['node']}, for {move['gpus']} {move['model']}{caveat}"
