from django import forms
from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST

from accounts.access import find, user_of
from accounts.actions.tokens import create_token, revoke_token
from accounts.models import Project
from accounts.pages.forms import form_page, posted
from accounts.pages.scope import in_project, project_url
from accounts.pages.settings import render_tab


class TokenForm(forms.Form):
    name = forms.CharField(
        max_length=100,
        help_text="Where you will use it, such as Laptop or CI.",
        widget=forms.TextInput({"autocomplete": "off"}),
    )


@form_page
@in_project
def tokens(request: HttpRequest, project: Project) -> HttpResponse:
    user = user_of(request)
    form, plaintext = TokenForm(posted(request)), None
    if form.is_valid():
        _, plaintext = create_token(user, project.organization, form.cleaned_data["name"])
        form = TokenForm()
    return render_tab(
        request,
        project,
        "tokens",
        form,
        tokens=user.tokens.filter(organization=project.organization).order_by("-created_at"),
        plaintext=plaintext,
        login_command=f"runyard login {settings.PUBLIC_URL}",
    )


@require_POST
@in_project
def revoke(request: HttpRequest, project: Project, token_id: str) -> HttpResponse:
    user = user_of(request)
    token = find(user.tokens.filter(organization=project.organization), "token", pk=token_id)
    revoke_token(token, actor=user)
    messages.success(request, f"Revoked the token {token.name}.")
    return redirect(project_url("tokens", project))
