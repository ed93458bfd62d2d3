"""The routes of a group that name runs."""

from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

from django.core.paginator import EmptyPage, Page, Paginator
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param

from accounts.api.base import ApiView
from compute.lookups import find_group
from compute.overview import overview_of, queue_of
from runs.holders import Holder, Waiter, holders_of, waiters_of

PAGE_SIZE = 100
START_HELP = "If every run takes its whole time limit. Null if that is unknown."


class OwnerSerializer(serializers.Serializer):
    kind = serializers.CharField(
        help_text="run, anonymous (one that you cannot see), foreign (not started by Runyard) or simulated."
    )
    label = serializers.CharField()  # type: ignore[assignment]
    run = serializers.CharField(allow_null=True, help_text="Its id.")
    project = serializers.CharField(allow_null=True)
    created_by = serializers.CharField(allow_null=True)
    waiting = serializers.CharField(allow_null=True, help_text="Why it has not started.")


class ReservedSerializer(serializers.Serializer):
    gpus = serializers.FloatField()
    cpus = serializers.FloatField()
    memory = serializers.IntegerField(help_text="In bytes.")


class HolderSerializer(ReservedSerializer):
    node = serializers.CharField()
    owner = OwnerSerializer()
    cards = serializers.ListField(child=serializers.IntegerField(), help_text="Unknown for foreign pods.")


class HoldersSerializer(serializers.Serializer):
    results = HolderSerializer(many=True)
    next = serializers.URLField(allow_null=True)


class ShapeSerializer(ReservedSerializer):
    replicas = serializers.IntegerField()
    gpu_type = serializers.CharField(allow_null=True)


class WaiterSerializer(serializers.Serializer):
    position = serializers.IntegerField(help_text="From 1.")
    owner = OwnerSerializer()
    since = serializers.DateTimeField()
    shapes = ShapeSerializer(many=True, help_text="What its replicas ask for, each.")
    starts_at = serializers.DateTimeField(allow_null=True, help_text=START_HELP)


class WaitersSerializer(serializers.Serializer):
    results = WaiterSerializer(many=True)
    next = serializers.URLField(allow_null=True)


class PageQuery(serializers.Serializer):
    page = serializers.IntegerField(min_value=1, default=1)


class HoldersQuery(PageQuery):
    node = serializers.CharField(required=False, help_text="Only this node's.")


class Holders(ApiView):
    pagination_class = None

    @extend_schema(parameters=[HoldersQuery], responses=HoldersSerializer)
    def get(self, request: Request, group: str) -> Response:
        """What runs on each node, 100 nodes to a page. 503 while the cluster cannot be reached."""
        found, query = find_group(self.user, group), self.query(HoldersQuery)
        overview = overview_of(found)
        rooms = [room for room in overview.rooms if query.get("node") in (None, room.node.name)]
        page = _page(rooms, query["page"])
        by_node = holders_of(overview, list(page), self.user)
        return _listed(request, page, (holder for holders in by_node.values() for holder in holders))


class Queue(ApiView):
    pagination_class = None

    @extend_schema(parameters=[PageQuery], responses=WaitersSerializer)
    def get(self, request: Request, group: str) -> Response:
        """The runs that wait, in order."""
        found = find_group(self.user, group)
        page = _page(queue_of(found), self.query(PageQuery)["page"])
        return _listed(request, page, waiters_of(found, list(page), page.start_index(), self.user))


def _page(rows: Any, number: int) -> "Page[Any]":
    """A live list may shrink under its reader, so a page past the end is empty."""
    paginator = Paginator(rows, PAGE_SIZE)
    try:
        return paginator.page(number)
    except EmptyPage:
        return Page([], number, paginator)


def _listed(request: Request, page: "Page[Any]", rows: Iterable[Holder | Waiter]) -> Response:
    following = replace_query_param(request.build_absolute_uri(), "page", page.number + 1)
    return Response({"results": list(map(asdict, rows)), "next": following if page.has_next() else None})
