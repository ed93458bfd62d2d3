"""Compute: can my job fit, and who has the GPUs? Each group is a fragment, so an outage stalls no other."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from django.core.paginator import Paginator
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from accounts.access import find, user_of
from accounts.models import Project
from accounts.pages.scope import in_project, project_url
from compute.models import ResourceGroup
from compute.overview import NodeCapacity, Overview, node_capacity, queue_of
from compute.pages.capacity import CLASSES, Capacity, Gauge, capacity_of, gauges_of
from compute.scheduler.census import classes_in
from runs.holders import Holder, holders_of, waiters_of
from runs.pages.wording import type_rows

NODES_SHOWN, WAITERS_SHOWN = 25, 10


@dataclass(frozen=True)
class NodeRow:
    node: NodeCapacity
    gauges: tuple[Gauge, ...]
    holders: list[Holder]

    @property
    def card_words(self) -> str:
        counts = Counter(card.state for card in self.node.cards)
        return ", ".join(f"{counts[name]} {word}" for name, (word, _) in CLASSES.items() if counts[name])


@require_safe
@in_project
def compute_page(request: HttpRequest, project: Project, group: str | None = None) -> HttpResponse:
    groups = list(_groups(project))
    opened = _find_group(project, group) if group else groups[0] if len(groups) == 1 else None
    context = {
        "project": project,
        "section": "compute",
        "groups": groups,
        "opened": opened,
        "shown": [opened] if opened else groups,
        "legend": CLASSES,
    }
    return render(request, "runs/compute/page.html", context)


@require_safe
@in_project
def summary(request: HttpRequest, project: Project, group: str) -> HttpResponse:
    found = _find_group(project, group)
    context = {"project": project, "group": found, "capacity": capacity_of(found), "types": type_rows(found)}
    return render(request, "runs/compute/summary.html", context)


@require_safe
@in_project
def details(request: HttpRequest, project: Project, group: str) -> HttpResponse:
    found = _find_group(project, group)
    capacity = capacity_of(found)
    queue = Paginator(queue_of(found), WAITERS_SHOWN).get_page(request.GET.get("queue"))
    context = {
        "project": project,
        "group": found,
        "opened": True,
        "here": project_url("compute-group", project, group),
        "capacity": capacity,
        "types": type_rows(found),
        "queue": queue,
        "waiters": waiters_of(found, list(queue), queue.start_index(), user_of(request)),
        **(_nodes(request, capacity.overview) if isinstance(capacity, Capacity) else {}),
    }
    return render(request, "runs/compute/details.html", context)


def _nodes(request: HttpRequest, overview: Overview) -> dict[str, Any]:
    model, has, search = (request.GET.get(name, "").strip() for name in ("model", "has", "search"))
    rooms = [
        room
        for room in overview.rooms
        if search.casefold() in room.node.name.casefold()
        and (not model or any(card.model == model for card in room.node.cards))
        and (not has or has in classes_in(room))
    ]
    page = Paginator(rooms, NODES_SHOWN).get_page(request.GET.get("page"))
    holders = holders_of(overview, list(page), user_of(request))
    rows = [NodeRow(node_capacity(room), gauges_of([room]), holders[room.node.name]) for room in page]
    return {"page": page, "rows": rows, "model": model, "has": has, "search": search, "classes": CLASSES}


def _groups(project: Project) -> QuerySet[ResourceGroup]:
    return project.organization.resource_groups.select_related("cluster").order_by("created_at")


def _find_group(project: Project, name: str) -> ResourceGroup:
    return find(_groups(project), "resource group", name=name)
