"""The link to a run's port."""

from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.urls import path
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from accounts.access import user_of
from runs.ports.opening import entrance_url
from runs.ports.origins import Port

MAX_PATH_CHARS = 2000


@require_safe
@never_cache
def open_port(request: HttpRequest, id: str, port: int) -> HttpResponse:
    onward = request.GET.get("next", "")
    onward = onward if len(onward) <= MAX_PATH_CHARS else ""
    return HttpResponseRedirect(entrance_url(Port(id, port), request, actor=user_of(request), path=onward))


urlpatterns = [path("runs/<str:id>/ports/<int:port>", open_port, name="run-port")]
