"""Settings > Logs."""

import re
from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.cache import add_never_cache_headers
from django.views.decorators.http import require_POST

from accounts.access import find, has_role, require_role, user_of
from accounts.models import Project, Role
from accounts.pages.forms import form_page, posted, problems_shown_in
from accounts.pages.scope import in_project
from compute.pages.frame import MONO, done
from runs.logs.retention import MAX_DAYS, retention_days, set_retention
from runs.logs.shipping.destinations import (
    delete_destination,
    destinations_of,
    retry_destination,
    set_destination,
)
from runs.models.logs import LogDestination


class RetentionForm(forms.Form):
    days = forms.IntegerField(label="Days to keep", min_value=1, max_value=MAX_DAYS)


class DestinationForm(forms.Form):
    name = forms.CharField(help_text="As a job names it in log_destinations.", widget=forms.TextInput(MONO))
    protocol = forms.ChoiceField(choices=LogDestination.Protocol.choices)
    url = forms.CharField(label="Address", widget=forms.TextInput(MONO))
    headers = forms.CharField(
        required=False,
        help_text="One a line, such as Authorization: Bearer TOKEN. Never shown again.",
        widget=forms.Textarea(MONO | {"rows": "2"}),
    )
    drop_headers = forms.BooleanField(label="Remove the stored headers", required=False)
    region = forms.CharField(
        required=False, help_text="By default the address's, or us-east-1.", widget=forms.TextInput(MONO)
    )
    access_key = forms.CharField(required=False, widget=forms.TextInput(MONO))
    secret_key = forms.CharField(
        required=False,
        help_text="It needs only to put objects. Never shown again.",
        widget=forms.PasswordInput({"autocomplete": "new-password"}, render_value=True),
    )
    all_runs = forms.BooleanField(
        label="Take all runs of the project", required=False, help_text="Or else those whose job names it."
    )

    def arguments(self) -> dict[str, Any]:
        values = dict(self.cleaned_data)
        lines = filter(str.strip, values["headers"].splitlines())
        typed = dict([*re.split("[:=]", line, maxsplit=1), ""][:2] for line in lines)
        values["headers"] = typed or ({} if values["drop_headers"] else None)
        del values["drop_headers"]
        return values


@form_page
@in_project
def log_settings(request: HttpRequest, project: Project) -> HttpResponse:
    edited = None
    if name := request.GET.get("edit"):
        edited = find(project.log_destinations.all(), "log destination", name=name)
    shown = ("name", "protocol", "url", "region", "all_runs") if edited else ()
    form = DestinationForm(posted(request), initial={field: getattr(edited, field) for field in shown})
    form.fields["name"].disabled = form.fields["url"].widget.attrs["autofocus"] = bool(edited)
    if form.is_bound:
        require_role(user_of(request), project, Role.ADMIN)
    if form.is_valid() and not edited and project.log_destinations.filter(name=form.cleaned_data["name"]):
        form.add_error("name", "A destination has this name already. Edit it, or choose another name.")
    if form.is_valid():
        with problems_shown_in(form):
            destination = set_destination(project, **form.arguments(), actor=user_of(request))[0]
            return done(request, project, f"Saved the destination {destination.name}.", "log-settings")
    return _render(request, project, form=form, edited=edited)


@require_POST
@in_project
def retention(request: HttpRequest, project: Project) -> HttpResponse:
    require_role(user_of(request), project.organization, Role.ADMIN)
    if not (form := RetentionForm(request.POST)).is_valid():
        return _render(request, project, retention_form=form)
    set_retention(project.organization, days := form.cleaned_data["days"], actor=user_of(request))
    return done(request, project, f"Logs are kept for {days:,} day{'s' * (days > 1)}.", "log-settings")


@require_POST
@in_project
def retry(request: HttpRequest, project: Project, name: str) -> HttpResponse:
    destination = find(project.log_destinations.all(), "log destination", name=name)
    retry_destination(destination, actor=user_of(request))
    return done(request, project, f"Trying {name} again.", "log-settings")


@require_POST
@in_project
def delete(request: HttpRequest, project: Project, name: str) -> HttpResponse:
    destination = find(project.log_destinations.all(), "log destination", name=name)
    delete_destination(destination, actor=user_of(request))
    return done(request, project, f"Deleted the destination {name}.", "log-settings")


def _render(request: HttpRequest, project: Project, **given: Any) -> HttpResponse:
    user, days = user_of(request), retention_days(project.organization_id)
    context = {
        "project": project,
        "section": "settings",
        "tab": "logs",
        "days": days,
        "destinations": destinations_of(project),
        "may_edit": has_role(user, project, Role.ADMIN),
        "may_set_retention": has_role(user, project.organization, Role.ADMIN),
        "form": DestinationForm(),
        "retention_form": RetentionForm(initial={"days": days}),
        **given,
    }
    refused = context["form"].errors or context["retention_form"].errors
    response = render(request, "runs/log_settings.html", context, status=400 if refused else 200)
    add_never_cache_headers(response)  # a refused form holds the credentials that were typed
    return response
