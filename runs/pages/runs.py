"""Runs: what is going on?"""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from django.core.paginator import Paginator
from django.db.models import Count
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.cache import add_never_cache_headers
from django.utils.text import Truncator
from django.views.decorators.http import require_safe

from accounts.access import user_of
from accounts.models import Project
from accounts.pages.scope import in_project
from jobstore.spec import format_duration
from runs.lookups import matching, narrowed, visible_runs
from runs.models import Run, State
from runs.waiting import Waiting, Waits

PAGE_SIZE = 50


@dataclass(frozen=True)
class Row:
    run: Run
    defaults: Mapping[str, object]  # of its version's parameters
    waiting: Waiting | None

    @cached_property
    def parameters(self) -> str:
        """Those that differ from the version's come first, since they tell this run from its neighbours."""
        values = sorted(self.run.parameters.items(), key=lambda pair: self.defaults.get(pair[0]) == pair[1])
        return Truncator("  ".join(f"{name}={_in_brief(value)}" for name, value in values)).chars(300)

    @property
    def reason(self) -> str:
        return Truncator(self.run.failure_message or self.run.waiting).chars(300)

    @property
    def duration(self) -> str:
        if (duration := self.run.duration) is None:
            return "—"
        seconds = max(0, int(duration.total_seconds()))
        return format_duration(seconds - seconds % 60 if seconds >= 3600 else seconds)


@require_safe
@in_project
def runs(request: HttpRequest, project: Project) -> HttpResponse:
    search = request.GET.get("search", "")[:200].strip()
    state = next((each for each in State if each == request.GET.get("state")), None)
    tag, job, archived = (request.GET.get(key, "")[:50] for key in ("tag", "job", "archived"))
    found = narrowed(
        visible_runs(user_of(request)).filter(project=project), tag=tag, job=job, archived=bool(archived)
    )
    found = matching(found, search) if search else found
    counts = dict(found.order_by().values_list("state").annotate(Count("pk")))
    listed = (found.filter(state=state) if state else found).defer(
        "spec_json", "description", "template__description"
    )
    page = Paginator(listed.order_by("-number"), PAGE_SIZE).get_page(request.GET.get("page"))
    versions = {run.version_id: run.version for run in page if run.version}
    defaults = {pk: version.spec.parameter_values() for pk, version in versions.items()}
    waits = Waits()
    context: dict[str, Any] = {
        "project": project,
        "section": "runs",
        "search": search,
        "state": state,
        "tag": tag,
        "job": job,
        "job_name": job and project.jobs.filter(pk=job).values_list("name", flat=True).first(),
        "archived": archived,
        "total": sum(counts.values()),
        "states": [(each, counts.get(each, 0)) for each in State],
        "page": page,
        "rows": [Row(run, defaults.get(run.version_id, {}), waits.of(run)) for run in page],
        "listing": _fingerprint(page, page.has_other_pages() and page.paginator.count),
        "unfinished": ",".join(str(run.number) for run in page if not run.has_ended),
    }
    if "Runyard-Listing" not in request.headers:
        return render(request, "runs/runs.html", context)

    # A poll says what the page shows. While the same runs are listed, only the cells that change are sent.
    watched = request.headers.get("Runyard-Unfinished", "").split(",")
    context["same_runs"] = request.headers["Runyard-Listing"] == context["listing"]
    context["watched"] = [row for row in context["rows"] if str(row.run.number) in watched]
    response = render(request, "runs/runs_update.html", context)
    add_never_cache_headers(response)  # or Back would show it in place of the page
    return response


def _fingerprint(shown: Sequence[Run], count: int) -> str:
    return hashlib.sha256(json.dumps([count, *(run.pk for run in shown)]).encode()).hexdigest()[:16]


def _in_brief(value: object) -> str:
    return Truncator(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)).chars(40)
