from typing import Any

from django.forms import BaseForm
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.cache import add_never_cache_headers

from accounts.models import Project
from accounts.pages.forms import status_of


def render_tab(
    request: HttpRequest, project: Project | None, tab: str, form: BaseForm, **context: Any
) -> HttpResponse:
    context |= {"project": project, "section": "settings", "tab": tab, "form": form}
    response = render(request, f"accounts/{tab}.html", context, status=status_of(form))
    add_never_cache_headers(response)  # it may show a new token or link
    return response
