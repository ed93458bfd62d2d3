"""A run and its parts, as the API shows them."""

import json
from typing import Any

from django.conf import settings
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from runs.models import Attempt, Event, OutputFile, Replica, Run, State
from storage.api.serializers import FileSerializer


class WaitingSerializer(serializers.Serializer):
    message = serializers.CharField()


class FailureSerializer(WaitingSerializer):
    cause = serializers.CharField(help_text="Such as command, bootstrap, setup, lost or time_limit.")


class RunSerializer(serializers.ModelSerializer):
    project = serializers.CharField(source="project.path")
    group = serializers.CharField(source="group.name")
    job = serializers.CharField(source="version.job.name")
    version = serializers.IntegerField(source="version.number")
    template = serializers.CharField(source="template.slug", allow_null=True)
    created_by = serializers.CharField(source="created_by.email", allow_null=True)
    parameters = serializers.DictField()
    failure = serializers.SerializerMethodField()
    waiting = serializers.SerializerMethodField()
    url = serializers.SerializerMethodField(help_text="The run's page.")

    class Meta:
        model = Run
        fields = [
            *("id", "name", "number", "project", "state", "attempt", "failure", "waiting", "group"),
            *("job", "version", "template", "parameters", "created_by"),
            *("created_at", "started_at", "ended_at", "url"),
        ]
        read_only_fields = fields

    @extend_schema_field(FailureSerializer(allow_null=True))
    def get_failure(self, run: Run) -> dict[str, str] | None:
        return {"cause": run.failure_cause, "message": run.failure_message} if run.failure_cause else None

    @extend_schema_field(WaitingSerializer(allow_null=True))
    def get_waiting(self, run: Run) -> dict[str, str] | None:
        return {"message": run.waiting} if run.waiting else None

    def get_url(self, run: Run) -> str:
        return f"{settings.PUBLIC_URL}{run.get_absolute_url()}"


class ReplicaSerializer(serializers.ModelSerializer):
    name = serializers.CharField()
    cards = serializers.ListField(child=serializers.IntegerField())

    class Meta:
        model = Replica
        fields = ["name", "role", "rank", "node", "cards", "phase", "exit_code", "message", "ended_at"]


class AttemptSerializer(serializers.ModelSerializer):
    replicas = ReplicaSerializer(many=True)

    class Meta:
        model = Attempt
        fields = ["number", "outcome", "cause", "message", "created_at", "running_at", "ended_at", "replicas"]


class RunDetailSerializer(RunSerializer):
    spec = serializers.SerializerMethodField(help_text="As in job.yaml, with the values chosen at launch.")
    attempts = serializers.SerializerMethodField()

    class Meta(RunSerializer.Meta):
        fields = [*RunSerializer.Meta.fields, "spec", "attempts"]

    def get_spec(self, run: Run) -> dict[str, Any]:
        return dict(json.loads(run.spec_json))

    @extend_schema_field(AttemptSerializer(many=True))
    def get_attempts(self, run: Run) -> Any:
        return AttemptSerializer(run.attempts.order_by("number").prefetch_related("replicas"), many=True).data


class RunFilterSerializer(serializers.Serializer):
    project = serializers.CharField(
        required=False, help_text="ORGANIZATION/PROJECT; by default all of yours."
    )
    state = serializers.MultipleChoiceField(choices=State.choices, required=False)
    search = serializers.CharField(
        required=False, max_length=200, help_text="Part of a name, an id or #number."
    )


class EventSerializer(serializers.ModelSerializer):
    actor = serializers.CharField(source="actor.email", allow_null=True)

    class Meta:
        model = Event
        fields = ["time", "kind", "state", "attempt", "message", "actor"]


class OutputSerializer(serializers.ModelSerializer):
    class Meta:
        model = OutputFile
        fields = ["path", "size", "sha256", "executable", "updated_at"]


class FolderSerializer(serializers.Serializer):
    folder = serializers.CharField(required=False, trim_whitespace=False, help_text="Such as model.")


class CodeSerializer(serializers.Serializer):
    files = FileSerializer(many=True)
