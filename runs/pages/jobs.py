"""My Jobs: what have I got?"""

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from accounts.access import has_role, user_of
from accounts.models import Project, Role
from accounts.pages.scope import in_project
from jobstore.lookups import visible_jobs
from runs.last_runs import last_runs

PAGE_SIZE = 50


@require_safe
@in_project
def jobs(request: HttpRequest, project: Project) -> HttpResponse:
    user = user_of(request)
    search, tag = (request.GET.get(key, "")[:200].strip() for key in ("search", "tag"))
    archived = bool(request.GET.get("archived"))
    found = visible_jobs(user).filter(project=project).matching(search=search, tag=tag, archived=archived)
    page = Paginator(found.order_by("-changed_at", "name"), PAGE_SIZE).get_page(request.GET.get("page"))
    runs = last_runs(list(page))
    context = {
        "project": project,
        "section": "jobs",
        "search": search,
        "tag": tag,
        "archived": archived,
        "page": page,
        "rows": [(job, runs.get(job.pk)) for job in page],
        "may_edit": has_role(user, project, Role.MEMBER),
    }
    return render(request, "runs/jobs.html", context)
