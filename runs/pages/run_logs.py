"""The Logs tab of the Run page."""

from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_safe

from accounts.access import user_of
from runs.logs.retention import expiry_of
from runs.logs.search import first_error_line
from runs.logs.shipping.destinations import shipments_of
from runs.logs.store import Log
from runs.lookups import find_run
from runs.pages.run_frame import render_tab, replica_names


@require_safe
def logs(request: HttpRequest, id: str) -> HttpResponse:
    log = Log(run := find_run(user_of(request), id))
    return render_tab(
        request,
        run,
        "logs",
        replicas=replica_names(run),
        attempts=[str(number) for number in range(1, run.attempt + 1)],
        length=log.length,
        first_error=first_error_line(log),
        expiry=expiry_of(run),
        shipments=shipments_of(run),
    )
