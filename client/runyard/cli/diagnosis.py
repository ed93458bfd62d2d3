"""A failed run's diagnosis, as labelled lines."""

from collections.abc import Sequence

from runyard.cli.api import Json
from runyard.cli.terminal import Cell


def diagnosis_fields(run: Json) -> list[tuple[str, Sequence[Cell]]]:
    # An older server gives none.
    if not (diagnosis := (run["failure"] or {}).get("diagnosis")):
        return []
    replica, node = diagnosis["replica"], diagnosis["node"]
    return [
        ("Cause", [(f"{diagnosis['title']}.", "red")]),
        ("Replica", [f"{replica} on {node}" if node else replica] if replica else []),
        ("Note", [diagnosis["note"]] if diagnosis["note"] else []),
        ("Log", _quoted(diagnosis["lines"])),
        ("Cure", [diagnosis["cure"]]),
    ]


def _quoted(lines: Sequence[Json]) -> list[Cell]:
    width = max((len(str(line["number"])) for line in lines), default=0)
    named = len({line["replica"] for line in lines}) > 1

    def cell(line: Json) -> Cell:
        mark, style = (">", "bold") if line["is_cause"] else (" ", "")
        name = f"[{line['replica']}] " if named else ""
        return f"{line['number']:>{width}} {mark} {name}{line['text']}", style

    return [cell(line) for line in lines]
