"""What the pages that make and edit jobs share."""

from dataclasses import replace

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django_htmx.http import HttpResponseClientRedirect

from accounts.errors import Refused
from jobstore.jobs.editing import Saved

_MAX_WARNINGS = 30
# A browser's spelling checker may send what it checks to its maker.
VERBATIM = {"autocomplete": "off", "autocapitalize": "off", "spellcheck": "false"}


def code_area(rows: int, **attrs: str) -> forms.Textarea:
    return forms.Textarea({"rows": rows, "wrap": "off", "class": "mono", **VERBATIM, **attrs})


def show_refusal(form: forms.BaseForm, refused: Refused, *, text_field: str = "") -> None:
    """Beside the fields. What has a line belongs to `text_field`, where the form holds the file."""
    if refused.status not in (400, 409, 413):
        raise refused
    for problem in refused.problems:
        keys = (problem.field or "").split(".")
        field = next((key for key in (keys[0], keys[-1]) if key in form.fields), None)
        if field and (not problem.file or field == "choice"):
            form.add_error(field, str(replace(problem, field=None, file=None)))
        elif text_field:
            text = str(replace(problem, file=None, field=None if keys == ["texts"] else problem.field))
            form.add_error(text_field, f"Line {problem.line}: {text}" if problem.line else text)
        else:
            form.add_error(None, str(problem))


def go_on(request: HttpRequest, saved: Saved, done: str, query: str = "") -> HttpResponse:
    if saved.is_new:
        messages.success(request, done)
    else:
        messages.info(request, f"Nothing changed, so version {saved.version.number} is still the latest.")
    for warning in saved.warnings[:_MAX_WARNINGS]:
        messages.warning(request, warning)
    if (more := len(saved.warnings) - _MAX_WARNINGS) > 0:
        messages.warning(request, f"There are {more} more warnings. runyard convert lists them all.")
    url = saved.version.job.get_absolute_url() + query
    return HttpResponseClientRedirect(url) if "HX-Request" in request.headers else redirect(url)
