"""The Samples tab of the Run page."""

from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_safe

from accounts.access import user_of
from runs.lookups import find_run
from runs.pages.run_frame import render_tab


@require_safe
def samples(request: HttpRequest, id: str) -> HttpResponse:
    return render_tab(request, find_run(user_of(request), id), "samples")
