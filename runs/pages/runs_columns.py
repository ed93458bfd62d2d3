"""The columns of the Runs page: which it shows unasked, their headings and their cells."""

from collections.abc import Sequence
from dataclasses import dataclass

from django.db.models import QuerySet
from django.utils.text import Truncator

from runs.comparing.columns import METRIC, Column, Values, leading_metrics, varied_parameters
from runs.comparing.conditions import Condition
from runs.comparing.table import Sort
from runs.models import Run

_RECENT_RUNS = 20
_DEFAULTS_OF_A_KIND = 3


def default_columns(runs: QuerySet[Run], conditions: Sequence[Condition]) -> list[Column]:
    """What the latest runs varied and reached, and what is filtered by."""
    recent = list(runs.order_by("-created_at").values_list("pk", flat=True)[:_RECENT_RUNS])
    found = varied_parameters(recent, _DEFAULTS_OF_A_KIND) + leading_metrics(recent, _DEFAULTS_OF_A_KIND)
    return list(dict.fromkeys(found + [condition.column for condition in conditions]))


@dataclass(frozen=True)
class Heading:
    by: Column | str
    current: Sort

    @property
    def order(self) -> str:
        """As aria-sort has it."""
        if self.current.by != self.by:
            return ""
        return "descending" if self.current.descending else "ascending"

    @property
    def following(self) -> str | None:
        """What a click sorts by: one way, then the other, and then by nothing."""
        first = Sort(self.by, descending=self.by in ("started_at", "duration"))
        if self.current.by != self.by:
            return str(first)
        return str(Sort(self.by, not first.descending)) if self.current == first else None


@dataclass(frozen=True)
class Cell:
    text: str
    whole: str = ""


def cells_of(run_id: str, columns: Sequence[Column], values: Values) -> list[Cell]:
    def cell(column: Column) -> Cell:
        value = values.get((run_id, column), "—")
        if value is None:
            return Cell("not finite", "Its last value is NaN or infinite.")
        if column.kind == METRIC and isinstance(value, float):
            return Cell(f"{value:,.0f}" if 1e4 <= abs(value) < 1e12 else f"{value:.4g}", repr(value))
        return Cell(Truncator(str(value)).chars(24), Truncator(str(value)).chars(300))

    return [cell(column) for column in columns]
