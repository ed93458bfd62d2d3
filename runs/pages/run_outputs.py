"""A run's outputs, one folder or one file at a time."""

from typing import Any

from django.core.paginator import Paginator
from django.db.models import Case, Count, Max, Q, QuerySet, Sum, TextField, Value, When
from django.db.models.functions import StrIndex, Substr

from runs.models import Run
from runs.outputs import outputs_under
from runs.releasing import model_savers
from storage.browsing import ENTRIES_PER_PAGE, trail_to
from storage.downloads import text_of


def folder_context(run: Run, path: str, page: str | None) -> dict[str, Any]:
    prefix = path and f"{path}/"
    entries = Paginator(_entries(run, prefix), ENTRIES_PER_PAGE).get_page(page)
    has_model = run.has_ended and bool(model_savers(run))
    return {
        "path": path,
        "prefix": prefix,
        "trail": trail_to(path),
        "entries": entries,
        "has_model": has_model,
    }


def file_context(run: Run, path: str) -> dict[str, Any]:
    file = run.outputs.filter(path=path).first()
    text = text_of(run.project.organization_id, file.entry) if file else None
    return {"path": path, "trail": trail_to(path), "file": file, "text": text}


def _entries(run: Run, prefix: str) -> QuerySet[Any, Any]:
    """Folders with their totals, then files. The database groups them, as there may be very many."""
    start = len(prefix) + 1
    rest = Substr("path", start)
    slash = StrIndex(rest, Value("/"))
    nested = Q(slash__gt=0)
    return (
        outputs_under(run, prefix)
        .alias(slash=slash)
        .annotate(
            is_folder=Case(When(nested, then=True), default=False),
            name=Case(
                When(nested, then=Substr("path", start, slash - 1)), default=rest, output_field=TextField()
            ),
        )
        .values("is_folder", "name")
        .annotate(files=Count("pk"), bytes=Sum("size"), changed_at=Max("updated_at"))
        .order_by("-is_folder", "name")
    )
