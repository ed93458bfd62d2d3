"""A template: is this the one?"""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from accounts.access import has_role, user_of
from accounts.models import Organization, Project, Role
from accounts.pages.scope import in_project
from compute.environments import environments
from jobstore.lookups import find_template
from jobstore.models import Template
from jobstore.pages.hardware import preset_rows
from jobstore.pages.highlight import highlighted
from jobstore.pages.markdown import rendered
from jobstore.pages.parameters import kind_of, range_of
from jobstore.pages.source import source_context
from jobstore.publishing.actions import may_withdraw
from jobstore.publishing.listing import Listing
from jobstore.publishing.proposal import last_review
from jobstore.spec import JobSpec, format_duration

TABS = {
    "description": "Description",
    "source": "Source Code",
    "configuration": "Configuration",
    "versions": "Versions",
}


@require_safe
@in_project
def template(request: HttpRequest, project: Project, slug: str) -> HttpResponse:
    user = user_of(request)
    found = find_template(user, slug)
    tab = request.GET.get("tab", "source" if "file" in request.GET else "")
    tab = tab if tab in TABS else "description"
    is_managed = may_withdraw(found, user)
    present = set(project.secrets.values_list("name", flat=True))
    context = {
        "project": project,
        "section": "store",
        "template": found,
        "spec": found.version.spec,
        "presets": preset_rows(found.version.spec),
        "tabs": TABS,
        "tab": tab,
        "command": f"runyard launch store:{found.slug}",
        "may_launch": has_role(user, project, Role.MEMBER),
        "may_withdraw": is_managed,
        "review": is_managed and last_review(found),
        "secrets": [(name, name in present) for name in found.version.spec.secrets],
        **_tab_context(found, tab, request.GET.get("file")),
    }
    return render(request, "jobstore/template.html", context)


def listing_context(listing: Listing, publisher: Organization, file: str | None) -> dict[str, Any]:
    """For templates/jobstore/listing.html, which shows what is not listed yet."""
    return {
        "template": Template(**listing.card(publisher)),
        "spec": listing.version.spec,
        "description": rendered(listing.description),
        "spec_html": highlighted(listing.version.spec.to_yaml(), "job.yaml"),
        **source_context(listing.version, file, listing.unstored),
    }


def _tab_context(template: Template, tab: str, file: str | None) -> dict[str, Any]:
    match tab:
        case "source":
            return source_context(template.version, file)
        case "configuration":
            return _configuration(template.version.spec)
        case "versions":
            return {"versions": template.versions.select_related("snapshot").order_by("-created_at")}
    return {"description": rendered(template.description)}


def _configuration(spec: JobSpec) -> dict[str, Any]:
    environment = environments().get(spec.environment_name or "")
    return {
        "parameters": [
            {
                "name": name,
                "kind": kind_of(parameter),
                "required": parameter.required,
                "default": parameter.to_text(parameter.default),
                "range": range_of(parameter),
                "help": parameter.help,
            }
            for name, parameter in spec.parameters.items()
        ],
        # A preset or a stage may replace nearly any key, and whoever launches should see what will run.
        "spec_html": highlighted(spec.to_yaml(), "job.yaml") if spec.presets or spec.stages else "",
        "environment": environment,
        "packages": [*((environment and environment.requirements) or ()), *spec.pip],
        "variables": list(spec.env.items()),
        "roles": [
            (stage, name if each.roles else "", role, role.resources.to_data())
            for stage, each in spec.resolved_stages().items()
            for name, role in each.resolved_roles().items()
        ],
        "last_stage": (last := spec.last_stage),
        "time_limit": last.time_limit and format_duration(last.time_limit),
    }
