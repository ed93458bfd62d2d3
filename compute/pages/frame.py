"""What the pages under Settings > Compute share."""

from functools import wraps
from typing import Any

from django.contrib import messages
from django.forms import BaseForm, CharField, TextInput
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.utils.cache import add_never_cache_headers

from accounts.access import require_instance_admin, user_of
from accounts.models import Project
from accounts.pages.scope import View, in_project, project_url
from compute.models import Cluster

# A browser's spelling checker may send what it checks to its maker.
VERBATIM = {"autocomplete": "off", "autocapitalize": "off", "spellcheck": "false"}
MONO = {"class": "mono", **VERBATIM}


def amount_field(label: str, help_text: str = "", *, required: bool = False) -> CharField:
    """Text, for the action to read: a browser's number field may turn 1,50 into 150."""
    widget = TextInput({"inputmode": "decimal", "autocomplete": "off"})
    return CharField(label=label, help_text=help_text, required=required, widget=widget)


def for_instance_admins(view: View) -> View:
    @wraps(view)
    def guarded(request: HttpRequest, project: Project, **rest: Any) -> HttpResponseBase:
        require_instance_admin(user_of(request))
        return view(request, project, **rest)

    return in_project(guarded)


def render_page(request: HttpRequest, project: Project, page: str, /, **context: Any) -> HttpResponse:
    refused = any(isinstance(value, BaseForm) and value.errors for value in context.values())
    local = Cluster.objects.filter(kind=Cluster.Kind.LOCAL).first()
    context = {"project": project, "section": "settings", "tab": "compute", "local": local, **context}
    response = render(request, f"compute/{page}.html", context, status=400 if refused else 200)
    add_never_cache_headers(response)  # a refused form holds the credentials that were typed
    return response


def done(request: HttpRequest, project: Project, message: str, page: str, *args: str) -> HttpResponse:
    messages.success(request, message)
    return redirect(project_url(page, project, *args))


def undone(request: HttpRequest, project: Project, why: Exception, page: str, *args: str) -> HttpResponse:
    messages.error(request, str(why))
    return redirect(project_url(page, project, *args))
