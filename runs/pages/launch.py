"""Launch: what will happen if I press it?"""

import hashlib
import json
import secrets

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from accounts.access import require_role, user_of
from accounts.errors import Refused
from accounts.models import Project, Role, User
from accounts.pages.forms import form_page
from accounts.pages.scope import in_project
from compute.models import ResourceGroup
from compute.pages.capacity import capacity_of
from jobstore.lookups import find_template
from jobstore.models import Template, spec_json
from jobstore.spec import JobSpec, read_job_file
from runs.launch import Idempotency, launch
from runs.pages.launch_forms import FieldsForm, LaunchForm, YamlForm
from runs.preview import Preview, preview_launch, usable_groups


@form_page
@in_project
def launch_page(request: HttpRequest, project: Project, slug: str) -> HttpResponse:
    """A POST's `intent` is to launch (the default), to check, or to switch to the view that it names."""
    user, sent = user_of(request), request.POST.dict()
    require_role(user, project, Role.MEMBER)
    template, groups = find_template(user, slug), usable_groups(project)
    intent = sent.get("intent", "launch") if request.method == "POST" else "open"
    form = _form_of(template, groups, sent)
    spec, preview, status = form.read(), None, 400

    if spec and not form.problems and intent in ("form", "yaml") and intent != form.view:
        form = (YamlForm if intent == "yaml" else FieldsForm)(spec, groups, {"group": form.texts["group"]})
        spec = form.read()
    try:
        if spec and not form.problems and intent == "launch":
            once = _idempotency(sent.get("key", ""), template, spec, form.group_name)
            return redirect(
                launch(project, template, spec, actor=user, group=form.group_name, idempotency=once)
            )
        preview = _preview(project, spec, form, user) if spec else None
    except Refused as refused:
        form.show(refused.problems)
        status = refused.status

    chosen = [group for group in groups if group.name == form.group_name] or groups
    group = preview.group if preview else next(iter(chosen), None)
    context = {
        "project": project,
        "section": "store",
        "template": template,
        "form": form,
        "key": sent.get("key") or secrets.token_urlsafe(),
        "base": isinstance(form, FieldsForm) and form.base is not template.version.spec and form.base,
        "could_not_switch": intent in ("form", "yaml") and intent != form.view,
        "preview": preview,
        "warnings": [*form.warnings, *(preview.warnings if preview else ())],
        "group": group,
        "capacity": group and capacity_of(group),
    }
    page = "runs/launch_check.html" if intent == "check" else "runs/launch.html"
    return render(request, page, context, status=status if intent == "launch" else 200)


def _form_of(template: Template, groups: list[ResourceGroup], sent: dict[str, str]) -> LaunchForm:
    if "job_file" in sent:
        return YamlForm(template.version.spec, groups, sent)
    # After a visit to the YAML view, the fields stand on what was written there.
    base = read_job_file(sent["base"]).spec if sent.get("base") else template.version.spec
    return FieldsForm(base, groups, sent)


def _preview(project: Project, spec: JobSpec, form: LaunchForm, user: User) -> Preview:
    complete = spec if form.problems else spec.with_parameters({})
    return preview_launch(project, complete, form.group_name, actor=user)


def _idempotency(form_key: str, template: Template, spec: JobSpec, group: str | None) -> Idempotency:
    """The values are part of the key, so one form makes one run for each set of them."""
    digest = hashlib.sha256(json.dumps([form_key, template.pk, spec_json(spec), group]).encode()).hexdigest()
    return Idempotency(digest, digest) if form_key else Idempotency()
