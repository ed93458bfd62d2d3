"""A cluster's nodes: which group has each, and assigning and draining them."""

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_POST, require_safe

from accounts.access import user_of
from accounts.errors import Refused
from accounts.models import Project
from compute.actions.nodes import NodeChanges, change_node
from compute.lookups import find_cluster, status_of_cluster
from compute.node_health import flags_in
from compute.pages.frame import done, for_instance_admins, render_page, undone
from compute.roster import NodeEntry, roster_of

PER_PAGE = 25


@require_safe
@for_instance_admins
def nodes(request: HttpRequest, project: Project, cluster: str) -> HttpResponse:
    found, sought = find_cluster(user_of(request), cluster), request.GET.get("q", "").strip().lower()
    seen = status_of_cluster(found)
    listed = [node for node in roster_of(found, seen.labels) if sought in _searchable(node)]
    return render_page(
        request,
        project,
        "cluster_nodes",
        cluster=found,
        outage=seen.outage,
        nodes=seen.labels,
        failing=flags_in(found).keys() & seen.labels,
        page=Paginator(listed, PER_PAGE).get_page(request.GET.get("page")),
        assignable=[group for group in found.groups.order_by("name") if not group.autoscale],
    )


def _searchable(node: NodeEntry) -> str:
    return f"{node.name}\n{node.group.name if node.group else ''}\n{node.state}".lower()


@require_POST
@for_instance_admins
def change(request: HttpRequest, project: Project, cluster: str, node: str) -> HttpResponse:
    found, changes = find_cluster(user_of(request), cluster), NodeChanges()
    if "assigned_to" in request.POST:
        changes["assigned_to"] = request.POST["assigned_to"]
    if "drained" in request.POST:
        changes["drained"] = request.POST["drained"] == "true"
    if "clear_flag" in request.POST:
        changes["clear_flag"] = True
    try:
        changed = change_node(found, node, **changes, actor=user_of(request))
    except Refused as refused:
        response = undone(request, project, refused, "cluster", cluster)
    else:
        group = changed.group.name if changed.group else "no group"
        news = "is no longer flagged" if "clear_flag" in changes else f"is in {group}, and {changed.state}"
        response = done(request, project, f"{node} {news}.", "cluster", cluster)
    if request.GET:  # the search and the page that the admin was on
        response["Location"] += f"?{request.GET.urlencode()}"
    return response
