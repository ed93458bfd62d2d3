"""Launch: what will happen if I press it?"""

import hashlib
import json
import secrets
from dataclasses import dataclass
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from accounts.access import require_role, user_of
from accounts.errors import Refused
from accounts.models import Project, Role, User
from accounts.pages.forms import form_page
from accounts.pages.scope import in_project, project_url
from compute.models import ResourceGroup
from compute.pages.capacity import capacity_of
from compute.usage import format_money
from jobstore.lookups import find_job_by_id, find_template, find_version
from jobstore.models import JobVersion, Template, spec_json
from jobstore.pages.job import version_asked
from jobstore.spec import JobSpec, read_job_file
from runs.launch import Idempotency, launch
from runs.pages.launch_fields import INSTANCE_TYPE
from runs.pages.launch_forms import Choices, FieldsForm, LaunchForm, YamlForm
from runs.pages.launch_mounts import sources_of
from runs.pages.wording import blockers_for, hourly
from runs.preview import Preview, preview_launch, usable_groups


@dataclass(frozen=True)
class Subject:
    """What the form launches, and where that is found."""

    source: Template | JobVersion
    spec: JobSpec
    section: str
    title: str
    page_url: str
    form_url: str


@form_page
@in_project
def launch_template(request: HttpRequest, project: Project, slug: str) -> HttpResponse:
    template = find_template(user_of(request), slug)
    urls = (project_url(name, project, template.slug) for name in ("template", "launch"))
    return _launch_page(
        request, project, Subject(template, template.version.spec, "store", template.title, *urls)
    )


@form_page
@in_project
def launch_job(request: HttpRequest, project: Project, job_id: str) -> HttpResponse:
    job = find_job_by_id(user_of(request), job_id, project)
    version = find_version(job, version_asked(request))
    # The address names the version, so that one saved meanwhile does not slip under the form.
    urls = (
        f"{project_url(name, project, job.pk)}?version={version.number}" for name in ("job", "job-launch")
    )
    return _launch_page(request, project, Subject(version, version.named_spec, "jobs", job.name, *urls))


def _launch_page(request: HttpRequest, project: Project, subject: Subject) -> HttpResponse:
    """A POST's `intent` is to launch (the default), to check, or to switch to the view that it names.

    With an `offer` instead, it is to take that up.
    """
    user, sent = user_of(request), request.POST.dict()
    require_role(user, project, Role.MEMBER)
    choices = Choices(usable_groups(project), sources_of(project))
    intent = (
        sent.get("intent", "offer" if "offer" in sent else "launch") if request.method == "POST" else "open"
    )
    own = subject.spec.with_preset(next(iter(subject.spec.presets))) if subject.spec.presets else subject.spec
    form = _form_of(own, choices, sent)
    spec, preview, status = form.read(), None, 400

    if spec and not form.problems and intent in ("form", "yaml") and intent != form.view:
        form = (YamlForm if intent == "yaml" else FieldsForm)(spec, choices, {"group": form.texts["group"]})
        spec = form.read()
    try:
        if spec and not form.problems and intent == "offer":
            form = _with_offer(form, spec, choices, sent.get("offer", ""))
            spec = form.read()
        present = set(project.secrets.values_list("name", flat=True))
        form.ask_for_secrets((name for name in (spec.secrets if spec else ()) if name not in present), sent)
        if spec and not form.problems and intent == "launch":
            once = _idempotency(sent.get("key", ""), subject.source.pk, spec, form.group_name)
            file = form.with_secrets(spec)
            run = launch(
                project,
                subject.source,
                file.spec,
                actor=user,
                group=form.group_name,
                idempotency=once,
                file=file,
            )
            return redirect(run)
        preview = _preview(project, spec, form, user) if spec else None
    except Refused as refused:
        form.show(refused.problems)
        status = refused.status

    group = preview.group if preview else _likely_group(form, choices.groups)
    if isinstance(form, FieldsForm):
        form.list_instance_types(group)
    context = {
        "project": project,
        "section": subject.section,
        "subject": subject,
        "form": form,
        "key": sent.get("key") or secrets.token_urlsafe(),
        "base": isinstance(form, FieldsForm) and form.base is not subject.spec and form.base,
        "could_not_switch": intent in ("form", "yaml") and intent != form.view,
        "preview": preview,
        "warnings": [*form.warnings, *(preview.warnings if preview else ())],
        "group": group,
        "capacity": group and capacity_of(group),
        **(_verdict(preview, user) if preview else {}),
    }
    page = "runs/launch_check.html" if intent == "check" else "runs/launch.html"
    return render(request, page, context, status=status if intent == "launch" else 200)


def _form_of(own: JobSpec, choices: Choices, sent: dict[str, str]) -> LaunchForm:
    if "job_file" in sent:
        return YamlForm(own, choices, sent)
    # After a visit to the YAML view, the fields stand on what was written there.
    base = read_job_file(sent["base"]).spec if sent.get("base") else own
    return FieldsForm(base, choices, sent)


def _with_offer(form: LaunchForm, spec: JobSpec, choices: Choices, sent: str) -> LaunchForm:
    """The offer that the user saw, though there may be another by now."""
    try:
        offer = json.loads(sent)
        settings, kept = dict(offer["settings"]), {"group": str(offer["group"])}
    except (ValueError, TypeError, KeyError, RecursionError):
        raise Refused.because("The offer could not be read.", cure="Reload the page.") from None
    if isinstance(form, YamlForm):
        # The file is written afresh, without its comments, only if it changes.
        return YamlForm(spec.with_settings(settings), choices, kept if settings else form.texts | kept)
    return FieldsForm(spec.with_settings(settings), choices, kept)


def _likely_group(form: LaunchForm, groups: list[ResourceGroup]) -> ResourceGroup | None:
    named = [group for group in groups if group.name == form.group_name]
    priced = [group for group in groups if group.is_priced and form.texts.get(INSTANCE_TYPE)]
    return next(iter(named or priced or groups), None)


def _verdict(preview: Preview, user: User) -> dict[str, Any]:
    quote, offer = preview.quote, preview.offer
    types = (role.resources.instance_type for role in quote.spec.resolved_roles().values())
    return {
        "blockers": blockers_for(preview.waiting, user),
        "price": hourly(quote.price_per_hour),
        "price_at_limit": None if quote.price_at_limit is None else format_money(quote.price_at_limit),
        "instance_types": list(dict.fromkeys(filter(None, types))),
        "offer_price": offer and hourly(offer.price_per_hour),
        "offer_json": offer and json.dumps({"settings": offer.settings, "group": offer.group}),
    }


def _preview(project: Project, spec: JobSpec, form: LaunchForm, user: User) -> Preview:
    complete = spec if form.problems else spec.with_parameters({})
    # The form has asked for those that are missing.
    return preview_launch(project, complete, form.group_name, actor=user, coming=spec.secrets)


def _idempotency(form_key: str, source_id: str, spec: JobSpec, group: str | None) -> Idempotency:
    """The values are part of the key, so one form makes one run for each set of them."""
    digest = hashlib.sha256(json.dumps([form_key, source_id, spec_json(spec), group]).encode()).hexdigest()
    return Idempotency(digest, digest) if form_key else Idempotency()
