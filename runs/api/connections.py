from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from accounts.access import find, find_project, require_role
from accounts.api.base import PROJECT_PARAMETER, ApiView
from accounts.errors import NotFound
from accounts.models import Role
from runs.lookups import find_run
from runs.models.connections import FetchedCode
from runs.s3.connections import connections_of, delete_connection, set_connection

_KEY_HELP = "No reply ever holds it. Leave both out to keep those that are stored."


class ConnectionSerializer(serializers.Serializer):
    name = serializers.CharField()
    endpoint = serializers.CharField(help_text="Empty for AWS.")
    region = serializers.CharField()
    updated_at = serializers.DateTimeField()
    updated_by = serializers.EmailField(source="updated_by.email", allow_null=True)


class ConnectionChangeSerializer(serializers.Serializer):
    endpoint = serializers.CharField(default="", allow_blank=True, help_text="Empty for AWS.")
    region = serializers.CharField(default="", allow_blank=True, help_text="By default us-east-1.")
    access_key = serializers.CharField(default="", allow_blank=True, help_text=_KEY_HELP)
    secret_key = serializers.CharField(default="", allow_blank=True, help_text=_KEY_HELP)


class FetchedObjectSerializer(serializers.Serializer):
    path = serializers.CharField(max_length=1024, trim_whitespace=False)
    size = serializers.IntegerField(min_value=0, max_value=2**53)
    etag = serializers.CharField(max_length=200, allow_blank=True)


class FetchedCodeSerializer(serializers.Serializer):
    files = FetchedObjectSerializer(many=True)


class Connections(ApiView):
    serializer_class = ConnectionSerializer
    ordering = ("name",)

    @extend_schema(
        summary="List a project's S3 connections",
        parameters=[PROJECT_PARAMETER],
        responses=ConnectionSerializer(many=True),
    )
    def get(self, request: Request) -> Response:
        return self.listing(connections_of(self.queried_project()))


class ConnectionDetail(ApiView):
    serializer_class = ConnectionSerializer

    @extend_schema(
        summary="Add or replace an S3 connection",
        parameters=[PROJECT_PARAMETER],
        request=ConnectionChangeSerializer,
        responses={200: ConnectionSerializer, 201: ConnectionSerializer},
    )
    def put(self, request: Request, name: str) -> Response:
        project = find_project(self.user, self.named("project"))
        require_role(self.user, project, Role.MEMBER)
        fields = self.body(ConnectionChangeSerializer)
        connection, is_new = set_connection(project, name, **fields, actor=self.user)
        return self.reply(connection, 201 if is_new else 200)

    @extend_schema(summary="Delete an S3 connection", parameters=[PROJECT_PARAMETER])
    def delete(self, request: Request, name: str) -> Response:
        connection = find(self.queried_project().connections.all(), "connection", name=name)
        delete_connection(connection, actor=self.user)
        return Response(status=204)


class RunFetchedCode(ApiView):
    serializer_class = FetchedCodeSerializer

    def get(self, request: Request, id: str) -> Response:
        """The objects that a run took from S3 for its code."""
        run = find_run(self.user, id)
        if fetched := FetchedCode.objects.filter(run=run).first():
            return self.reply(fetched)
        raise NotFound.because(f"{run.label} has fetched no code from S3.")
