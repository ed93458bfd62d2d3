"""Settings > Registries."""

from django import forms
from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_POST

from accounts.access import find, has_role, require_role, user_of
from accounts.models import Project, Role
from accounts.pages.forms import form_page, posted, problems_shown_in
from accounts.pages.scope import in_project
from compute.actions.registries import delete_credential, set_credential
from compute.pages.frame import MONO, VERBATIM, done, render_page


class RegistryForm(forms.Form):
    registry = forms.CharField(
        help_text="Its host, such as ghcr.io, docker.io or registry.example.com:5000.",
        widget=forms.TextInput(MONO),
    )
    username = forms.CharField(max_length=255, widget=forms.TextInput(VERBATIM))
    password = forms.CharField(
        help_text="Or an access token that may pull. Never shown again.",
        widget=forms.PasswordInput({"autocomplete": "new-password"}, render_value=True),
    )


@form_page
@in_project
def registries(request: HttpRequest, project: Project) -> HttpResponse:
    user = user_of(request)
    form = RegistryForm(posted(request), initial={"registry": request.GET.get("registry")})
    form.fields["username"].widget.attrs["autofocus"] = "registry" in request.GET
    if form.is_bound:
        require_role(user, project, Role.MEMBER)
    if form.is_valid():
        with problems_shown_in(form):
            credential, is_new = set_credential(project, **form.cleaned_data, actor=user)
            message = f"{'Saved' if is_new else 'Replaced'} the credentials for {credential.registry}."
            return done(request, project, message, "registries")
    return render_page(
        request,
        project,
        "registries",
        tab="registries",
        form=form,
        credentials=project.registry_credentials.order_by("registry"),
        may_edit=has_role(user, project, Role.MEMBER),
    )


@require_POST
@in_project
def delete(request: HttpRequest, project: Project, registry: str) -> HttpResponse:
    credential = find(project.registry_credentials.all(), "registry", registry=registry)
    delete_credential(credential, actor=user_of(request))
    return done(request, project, f"Deleted the credentials for {registry}.", "registries")
