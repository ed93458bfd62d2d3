"""Settings > Outbound."""

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from accounts.access import find, require_instance_admin, user_of
from accounts.pages.forms import form_page, posted, problems_shown_in, status_of
from accounts.pages.scope import last_project, projects_of
from compute.pages.frame import MONO
from runs.models.outbound import AllowedRange
from runs.outbound.ranges import allow_range, remove_range


class RangeForm(forms.Form):
    network = forms.CharField(
        label="Range",
        help_text="Such as 10.2.0.0/16, or one address. 0.0.0.0/0 and ::/0 allow every public address, and "
        "no private one.",
        widget=forms.TextInput(MONO),
    )
    note = forms.CharField(max_length=200, required=False, help_text="What is there. Optional.")


@form_page
def ranges(request: HttpRequest) -> HttpResponse:
    require_instance_admin(user := user_of(request))
    form = RangeForm(posted(request))
    if form.is_valid():
        with problems_shown_in(form):
            messages.success(request, f"Allowed {allow_range(**form.cleaned_data, actor=user)[0].network}.")
            return redirect("outbound")
    context = {
        "project": last_project(request, projects_of(request)),
        "section": "settings",
        "tab": "outbound",
        "form": form,
        "ranges": AllowedRange.objects.select_related("created_by").order_by("network"),
    }
    return render(request, "runs/outbound.html", context, status=status_of(form))


@require_POST
def remove(request: HttpRequest, id: str) -> HttpResponse:
    require_instance_admin(user := user_of(request))
    remove_range(allowed := find(AllowedRange.objects.all(), "range", pk=id), actor=user)
    messages.success(request, f"Removed {allowed.network}.")
    return redirect("outbound")
