"""Fragments of the Job Store's pages, which know nothing of runs."""

from datetime import timedelta
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from accounts.access import user_of
from accounts.models import Project
from accounts.pages.scope import in_project
from compute.usage import format_money
from jobstore.lookups import find_template
from jobstore.models import Template
from jobstore.pages.store import PAGE_SIZE
from runs.pages.run_frame import in_units
from runs.track_record import MIN_ORGANIZATIONS, MIN_RUNS, TrackRecord, track_records


@require_safe
@in_project
def of_template(request: HttpRequest, project: Project, slug: str) -> HttpResponse:
    user = user_of(request)
    template = find_template(user, slug)
    context = _in_words(track_records([template], user)[template.pk])
    minimums = {"min_runs": MIN_RUNS, "min_organizations": MIN_ORGANIZATIONS}
    return render(request, "runs/track_record.html", context | minimums)


@require_safe
@in_project
def of_cards(request: HttpRequest, project: Project) -> HttpResponse:
    user = user_of(request)
    ids = [each for each in request.GET.get("templates", "").split(",")[:PAGE_SIZE] if each.isalnum()]
    records = track_records(list(Template.objects.visible_to(user).filter(pk__in=ids).only("pk")), user)
    cards = {template_id: _in_words(record) for template_id, record in records.items()}
    return render(request, "runs/track_record_cards.html", {"cards": cards})


def _in_words(record: TrackRecord) -> dict[str, Any]:
    return {
        "record": record,
        "rate": None if record.success_rate is None else f"{record.success_rate:.0%}",
        "rows": [
            {
                "medians": each,
                "time": in_units(timedelta(seconds=each.seconds)) if each.seconds >= 1 else "<1s",
                "cost": None if each.cost is None else format_money(each.cost),
            }
            for each in record.medians
        ],
    }
