"""Settings > Environments."""

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from accounts.access import has_role, require_role, user_of
from accounts.models import Project, Role
from accounts.pages.forms import form_page, posted, problems_shown_in, status_of
from accounts.pages.scope import in_project, project_url
from compute.actions.project_environments import delete_project_environment, set_project_environment
from compute.environments import environments
from compute.pages.environments import EnvironmentForm


class ProjectEnvironmentForm(EnvironmentForm):
    base = forms.ChoiceField(
        required=False,
        choices=lambda: [("", "python, or the image below"), *((name, name) for name in environments())],
    )


@form_page
@in_project
def environments_page(request: HttpRequest, project: Project) -> HttpResponse:
    user, own = user_of(request), list(project.environments.select_related("updated_by").order_by("name"))
    initial = {}
    if edited := next((each for each in own if each.name == request.GET.get("name")), None):
        initial = {key: getattr(edited, key) for key in ("name", "base", "image")}
        initial["requirements"] = "\n".join(edited.requirements)
    form = ProjectEnvironmentForm(posted(request), initial=initial)
    form.fields["requirements"].help_text = "One on each line, as in a requirements.txt."
    if form.is_bound:
        require_role(user, project, Role.MEMBER)
    if form.is_valid():
        with problems_shown_in(form):
            environment, _ = set_project_environment(project, **form.cleaned_data, actor=user)
            messages.success(request, f"Saved {environment.name}.")
            return redirect(project_url("project-environments", project))
    context = {
        "project": project,
        "section": "settings",
        "tab": "environments",
        "form": form,
        "own": own,
        "shared": environments(),
        "may_edit": has_role(user, project, Role.MEMBER),
    }
    return render(request, "compute/project_environments.html", context, status=status_of(form))


@require_POST
@in_project
def delete(request: HttpRequest, project: Project, name: str) -> HttpResponse:
    delete_project_environment(project, name, actor=user_of(request))
    messages.success(request, f"Deleted {name}.")
    return redirect(project_url("project-environments", project))
