"""Retention and destinations."""

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from accounts.access import find, find_organization, find_project, require_role
from accounts.api.base import PROJECT_PARAMETER, ApiView
from accounts.models import Project, Role
from runs.logs.retention import MAX_DAYS, retention_days, set_retention
from runs.logs.shipping.destinations import (
    delete_destination,
    destinations_of,
    retry_destination,
    set_destination,
)
from runs.models.logs import LogDestination

_KEPT = "No reply holds it. Left out, it is kept if the address is the same."


class LogRetentionSerializer(serializers.Serializer):
    days = serializers.IntegerField(help_text=f"1 to {MAX_DAYS}.")


class LogDestinationSerializer(serializers.Serializer):
    name = serializers.CharField(read_only=True)
    protocol = serializers.ChoiceField(LogDestination.Protocol.choices)
    url = serializers.CharField(help_text="An OTLP endpoint, or a bucket's address with any folder.")
    all_runs = serializers.BooleanField(default=False, help_text="Or else those whose job names it.")
    region = serializers.CharField(required=False, allow_blank=True, help_text="For S3.")
    headers = serializers.DictField(
        child=serializers.CharField(), required=False, write_only=True, help_text=f"For OTLP. {_KEPT}"
    )
    access_key = serializers.CharField(required=False, write_only=True, help_text=f"For S3. {_KEPT}")
    secret_key = serializers.CharField(required=False, write_only=True, help_text=f"For S3. {_KEPT}")
    state = serializers.CharField(read_only=True, help_text="unused, working or failing.")
    shipped_at = serializers.DateTimeField(read_only=True, allow_null=True)
    last_error = serializers.CharField(read_only=True)
    failed_at = serializers.DateTimeField(read_only=True, allow_null=True)
    retry_at = serializers.DateTimeField(read_only=True, allow_null=True)
    waiting = serializers.IntegerField(read_only=True, help_text="Lines, as are the next two.")
    expired = serializers.IntegerField(read_only=True, help_text="Before they could be shipped.")
    rejected = serializers.IntegerField(read_only=True)


class Retention(ApiView):
    serializer_class = LogRetentionSerializer

    @extend_schema(summary="For how long an organization, named by its slug, keeps logs")
    def get(self, request: Request, organization: str) -> Response:
        return self.reply({"days": retention_days(find_organization(self.user, organization).pk)})

    @extend_schema(summary="Set for how long it keeps logs; older lines are deleted at once")
    def put(self, request: Request, organization: str) -> Response:
        found = find_organization(self.user, organization)
        require_role(self.user, found, Role.ADMIN)
        set_retention(found, self.body(LogRetentionSerializer)["days"], actor=self.user)
        return self.get(request, organization)


def _named(project: Project, name: str) -> LogDestination:
    return find(destinations_of(project), "log destination", name=name)


class Destinations(ApiView):
    serializer_class = LogDestinationSerializer
    ordering = ("name",)

    @extend_schema(
        summary="List a project's log destinations, with their state",
        parameters=[PROJECT_PARAMETER],
        responses=LogDestinationSerializer(many=True),
    )
    def get(self, request: Request) -> Response:
        return self.listing(destinations_of(self.queried_project()))


class Destination(ApiView):
    serializer_class = LogDestinationSerializer

    @extend_schema(
        summary="Add or replace a log destination",
        parameters=[PROJECT_PARAMETER],
        responses={200: LogDestinationSerializer, 201: LogDestinationSerializer},
    )
    def put(self, request: Request, name: str) -> Response:
        project = find_project(self.user, self.named("project"))
        require_role(self.user, project, Role.ADMIN)
        is_new = set_destination(project, name, **self.body(LogDestinationSerializer), actor=self.user)[1]
        return self.reply(_named(project, name), 201 if is_new else 200)

    @extend_schema(summary="Delete a log destination", parameters=[PROJECT_PARAMETER], responses={204: None})
    def delete(self, request: Request, name: str) -> Response:
        delete_destination(_named(self.queried_project(), name), actor=self.user)
        return Response(status=204)


class DestinationRetry(ApiView):
    serializer_class = LogDestinationSerializer

    @extend_schema(
        summary="Try a destination again now, with the lines that it rejected",
        parameters=[PROJECT_PARAMETER],
        request=None,
    )
    def post(self, request: Request, name: str) -> Response:
        project = find_project(self.user, self.named("project"))
        retry_destination(_named(project, name), actor=self.user)
        return self.reply(_named(project, name))
