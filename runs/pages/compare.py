"""Compare: which is better, and what differed?"""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from accounts.access import user_of
from accounts.errors import Refused
from accounts.models import Project
from accounts.pages.scope import in_project
from runs.comparing.comparison import MAX_RUNS, diff_runs, find_compared
from runs.finders import plotly_script
from runs.models import Run

_TABS = {
    "metrics": "Metrics",
    "differences": "Differences",
    "parallel": "Parallel coordinates",
    "code": "Code",
}


@require_safe
@in_project
def compare(request: HttpRequest, project: Project) -> HttpResponse:
    asked = request.GET.getlist("run")
    try:
        runs = find_compared(user_of(request), asked, skip_missing=True)
    except Refused as refused:
        first = list(dict.fromkeys(asked))[:MAX_RUNS]
        too_many = {"project": project, "section": "runs", "problem": refused.problems[0], "first": first}
        return render(request, "runs/compare/too_many.html", too_many, status=refused.status)
    tab = next((name for name in _TABS if name == request.GET.get("tab")), "metrics")
    context = {
        "project": project,
        "section": "runs",
        "runs": runs,
        "missing": sorted(set(asked) - {run.pk for run in runs}),
        "hidden": request.GET.getlist("hide"),
        "tabs": _TABS,
        "tab": tab,
        "plotly": plotly_script(),
        **(_code(request, runs) if tab == "code" else {}),
    }
    return render(request, f"runs/compare/{tab if runs else 'page'}.html", context)


def _code(request: HttpRequest, runs: list[Run]) -> dict[str, Any]:
    """By default from the oldest to the newest."""
    launched = sorted((run for run in runs if not run.is_external), key=lambda run: run.created_at)
    if len(launched) < 2:
        return {"launched": launched}
    by_id = {run.pk: run for run in launched}
    old, new = (
        by_id.get(request.GET.get("old", ""), launched[0]),
        by_id.get(request.GET.get("new", ""), launched[-1]),
    )
    return {"launched": launched, "old": old, "new": new, "diff": diff_runs(old, new)}
