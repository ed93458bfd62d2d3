"""The System tab of the Run page."""

from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_safe

from accounts.access import user_of
from runs.finders import plotly_script
from runs.lookups import find_run
from runs.pages.run_frame import render_tab, replica_names


@require_safe
def system(request: HttpRequest, id: str) -> HttpResponse:
    run = find_run(user_of(request), id)
    return render_tab(request, run, "system", plotly=plotly_script(), replicas=replica_names(run))
