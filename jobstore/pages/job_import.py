"""Import, and taking a template's new version."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from accounts.access import has_role, user_of
from accounts.errors import Conflict, Refused
from accounts.models import Project, Role
from accounts.pages.forms import form_page
from accounts.pages.scope import in_project
from jobstore.jobs.editing import Outdated
from jobstore.jobs.importing import MINE, THEIRS, find_update, import_template, take_update
from jobstore.lookups import find_job_by_id, find_template
from jobstore.pages.job import job_context, version_asked
from jobstore.pages.job_forms import go_on

MAX_PLAIN_CHANGES_SHOWN = 200


@require_POST
@in_project
def import_page(request: HttpRequest, project: Project, slug: str) -> HttpResponse:
    template = find_template(user_of(request), slug)
    job = import_template(project, template, actor=user_of(request))
    messages.success(request, f"Imported {template.title} as {job.name}.")
    return redirect(job)


@form_page
@in_project
def update_page(request: HttpRequest, project: Project, job_id: str) -> HttpResponse:
    user = user_of(request)
    job = find_job_by_id(user, job_id, project)
    choices = {key: value for key, value in request.POST.dict().items() if value in (MINE, THEIRS)}
    refusal = None
    if request.method == "POST":
        seen = {key: version_asked(request, key) for key in ("base", "template_version")}
        try:
            saved = take_update(job, choices, **seen, actor=user)
            return go_on(
                request, saved, f"Saved version {saved.version.number}, with the template's changes."
            )
        except Refused as refused:
            if refused.status not in (Refused.status, Conflict.status):
                raise
            # A choice that was made about other content must be made again.
            refusal, choices = refused, {} if isinstance(refused, Outdated) else choices
    update = find_update(job, user)
    conflicts = [change for change in update.changes if change.is_conflict]
    plain = [change for change in update.changes if not change.is_conflict]
    shown = [*conflicts, *plain[:MAX_PLAIN_CHANGES_SHOWN]]
    context = {
        **job_context(job),
        "update": update,
        "diff": update.diff,
        "rows": [(each, choices.get(each.id, "" if each.is_conflict else THEIRS)) for each in shown],
        "conflicts": len(conflicts),
        "not_shown": len(update.changes) - len(shown),
        "refusal": refusal,
        "may_edit": has_role(user, project, Role.MEMBER),
    }
    return render(request, "jobstore/jobs/update.html", context, status=refusal.status if refusal else 200)
