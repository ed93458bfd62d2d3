"""Pages under /p/ORGANIZATION/PROJECT/."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.http import HttpRequest, HttpResponseBase
from django.urls import reverse

from accounts.access import find, user_of
from accounts.models import Project

View = Callable[..., HttpResponseBase]

_LAST_PROJECT = "last_project"


def in_project(view: View) -> View:
    """Turns the URL's `organization` and `project` into a project that the user can see."""

    @wraps(view)
    def scoped(request: HttpRequest, organization: str, project: str, **rest: Any) -> HttpResponseBase:
        visible = Project.objects.visible_to(user_of(request)).select_related("organization")
        found = find(visible, "project", organization__slug=organization, slug=project)
        # A tab that polls in the background does not say where the user is.
        if request.headers.get("Sec-Fetch-Mode", "navigate") == "navigate":
            remember_project(request, found)
        return view(request, found, **rest)

    return scoped


def project_url(name: str, project: Project, *args: object) -> str:
    return reverse(name, args=[project.organization.slug, project.slug, *args])


def remember_project(request: HttpRequest, project: Project) -> None:
    if request.session.get(_LAST_PROJECT) != project.pk:  # assigning saves the session
        request.session[_LAST_PROJECT] = project.pk


def projects_of(request: HttpRequest) -> list[Project]:
    visible = Project.objects.visible_to(user_of(request)).select_related("organization")
    return list(visible.order_by("organization__created_at", "organization", "created_at"))


def last_project(request: HttpRequest, projects: list[Project]) -> Project | None:
    """The one of `projects` that the user was last in, or else the first."""
    last = request.session.get(_LAST_PROJECT)
    return next((project for project in projects if project.pk == last), projects[0] if projects else None)
