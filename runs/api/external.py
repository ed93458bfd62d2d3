"""Tracking a run that Runyard does not launch."""

from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from accounts.access import find_project, require_role
from accounts.api.base import PROJECT_HELP, ApiView
from accounts.models import Role
from runs.agent_api.tokens import token_for
from runs.api.launching import IDEMPOTENCY_KEY, idempotency_of
from runs.api.serializers import RunDetailSerializer
from runs.lifecycle.external import replica_of, start_external_run
from runs.logged_parameters import check_parameters
from runs.models import Run


class ExternalRunRequestSerializer(serializers.Serializer):
    project = serializers.CharField(required=False, allow_null=True, help_text=PROJECT_HELP)
    name = serializers.CharField()
    parameters = serializers.DictField(default=dict, help_text="Any JSON values, by name.")
    tags = serializers.ListField(child=serializers.CharField(), default=list)

    def validate_parameters(self, parameters: dict[str, Any]) -> dict[str, Any]:
        check_parameters(parameters)
        return parameters


class ExternalRunSerializer(RunDetailSerializer):
    token = serializers.SerializerMethodField(help_text="For the agent's batches and uploads, until it ends.")

    class Meta(RunDetailSerializer.Meta):
        fields = [*RunDetailSerializer.Meta.fields, "token"]

    def get_token(self, run: Run) -> str:
        return token_for(replica_of(run))


class ExternalRuns(ApiView):
    serializer_class = ExternalRunSerializer

    @extend_schema(
        parameters=[IDEMPOTENCY_KEY],
        request=ExternalRunRequestSerializer,
        responses={201: ExternalRunSerializer},
    )
    def post(self, request: Request) -> Response:
        """A run for code that runs elsewhere, and reports with the token in the reply."""
        project = find_project(self.user, self.named("project"))
        require_role(self.user, project, Role.MEMBER)
        body = self.body(ExternalRunRequestSerializer)
        replica = start_external_run(
            project,
            body["name"],
            actor=self.user,
            parameters=body["parameters"],
            tags=body["tags"],
            idempotency=idempotency_of(request),
        )
        return self.reply(replica.attempt.run, status=201)
