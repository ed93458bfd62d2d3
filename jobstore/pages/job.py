"""A job: its code, configuration and versions."""

import re
import shlex
from typing import Any

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from accounts.access import has_role, user_of
from accounts.errors import NotFound
from accounts.models import Project, Role
from accounts.pages.scope import in_project
from jobstore.jobs.diffs import diff_versions, find_pair
from jobstore.jobs.editing import spec_text, stands_for_the_spec
from jobstore.jobs.job_yaml import JOB_YAML
from jobstore.lookups import find_job_by_id, find_version
from jobstore.models import Job, JobVersion
from jobstore.pages.highlight import highlighted
from jobstore.pages.source import source_context
from jobstore.publishing.proposal import last_review, template_of

TABS = {"configuration": "Configuration", "source": "Source Code", "versions": "Versions", "diff": "Compare"}
PAGE_SIZE = 50


def version_asked(request: HttpRequest, key: str = "version") -> int | None:
    text = (request.POST.get(key) or request.GET.get(key, "")).strip()
    if text and not re.fullmatch("[0-9]{1,9}", text):
        raise NotFound.because("A version is a number, from 1.")
    return int(text) if text else None


def job_context(job: Job) -> dict[str, Any]:
    return {"project": job.project, "section": "jobs", "job": job}


@require_safe
@in_project
def job_page(request: HttpRequest, project: Project, job_id: str) -> HttpResponse:
    user = user_of(request)
    job = find_job_by_id(user, job_id, project)
    version = find_version(job, version_asked(request))
    tab = request.GET.get("tab", "source" if "file" in request.GET else "")
    tab = tab if tab in TABS else "configuration"
    published = template_of(job)
    context = {
        **job_context(job),
        "published": published,
        "review": published and last_review(published),
        "version": version,
        "tabs": TABS,
        "tab": tab,
        "may_edit": has_role(user, project, Role.MEMBER),
        **_tab_context(request, version, tab),
    }
    return render(request, "jobstore/jobs/job.html", context)


def _tab_context(request: HttpRequest, version: JobVersion, tab: str) -> dict[str, Any]:
    job = version.job
    match tab:
        case "source":
            context = source_context(version, request.GET.get("file"))
            is_job_yaml = context["source"] and context["source"]["file"].path == JOB_YAML
            return {**context, "is_not_the_spec": is_job_yaml and not stands_for_the_spec(version, JOB_YAML)}
        case "versions":
            versions = job.versions.select_related("created_by").defer("spec_json").order_by("-number")
            return {"page": Paginator(versions, PAGE_SIZE).get_page(request.GET.get("page"))}
        case "diff":
            new = version_asked(request, "new") or version.number
            pair = find_pair(job, version_asked(request, "old"), new)
            return {"old": pair[0], "new": pair[1], "diff": diff_versions(*pair)}
    return {
        "spec_html": highlighted(spec_text(version), JOB_YAML),
        "command": f"runyard launch {shlex.quote(f'job:{job.name}@{version.number}')}",
    }
