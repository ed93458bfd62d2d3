"""The Logs tab of the Run page."""

from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_safe

from accounts.access import user_of
from runs.lookups import find_run
from runs.pages.run_frame import render_tab, replica_names


@require_safe
def logs(request: HttpRequest, id: str) -> HttpResponse:
    run = find_run(user_of(request), id)
    attempts = [str(number) for number in range(1, run.attempt + 1)]
    return render_tab(request, run, "logs", replicas=replica_names(run), attempts=attempts)
