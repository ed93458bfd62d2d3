"""The body of a launch, and what a preview of it answers."""

import hashlib
import json
from dataclasses import dataclass
from typing import Any, Self

from drf_spectacular.utils import OpenApiParameter
from rest_framework import serializers
from rest_framework.request import Request

from accounts.access import find_project, require_role
from accounts.api.base import PROJECT_HELP, ApiView
from accounts.errors import Refused
from accounts.models import Project, Role
from jobstore.lookups import find_template
from jobstore.models import Template
from jobstore.spec import JobFile, JobSpec, read_job_file, spec_from_data
from runs.api.serializers import Money, WaitingDetailSerializer
from runs.launch import Draft, Idempotency
from storage.api.serializers import FileSerializer, ManifestField
from storage.snapshots import check_manifest

IDEMPOTENCY_KEY = OpenApiParameter(
    "Idempotency-Key",
    location=OpenApiParameter.HEADER,
    description="Any text of up to 255 characters. A repeat of the request returns the same run.",
)


class LaunchSerializer(serializers.Serializer):
    project = serializers.CharField(required=False, allow_null=True, help_text=PROJECT_HELP)
    template = serializers.CharField(
        required=False, help_text="A slug. Its code runs, and by default its spec."
    )
    job = serializers.DictField(required=False, help_text="A spec, with the keys of job.yaml.")
    job_file = serializers.CharField(
        required=False, allow_blank=True, trim_whitespace=False, help_text="The text of a job file."
    )
    filename = serializers.CharField(default="job.yaml", max_length=1024, help_text="For messages.")
    files = ManifestField(child=FileSerializer(), required=False, help_text="The code, already uploaded.")
    parameters = serializers.DictField(default=dict, help_text="Values by name, typed or as text.")
    settings = serializers.DictField(default=dict, help_text="Keys of job.yaml to replace.")
    group = serializers.CharField(required=False, allow_null=True)

    def validate(self, body: dict[str, Any]) -> dict[str, Any]:
        if unknown := sorted(self.initial_data.keys() - self.fields.keys()):
            raise Refused.because(
                "A launch has no such field.", field=unknown[0], cure=f"It takes {', '.join(self.fields)}."
            )
        if not body.keys() & {"template", "job", "job_file"}:
            raise Refused.because("There is nothing to launch.", cure="Give template, job or job_file.")
        for one, other in (("job", "job_file"), ("template", "files")):
            if one in body and other in body:
                raise Refused.because(f"A launch takes {one} or {other}, not both.", field=other)
        return body


class RolePreviewSerializer(serializers.Serializer):
    replicas = serializers.IntegerField()
    command = serializers.CharField()
    resources = serializers.DictField(source="resources.to_data")


class OfferSerializer(serializers.Serializer):
    message = serializers.CharField()
    settings = serializers.DictField(help_text="To add to the launch's own.")
    group = serializers.CharField()
    price_per_hour = Money()


class PreviewSerializer(serializers.Serializer):
    project = serializers.CharField()
    format = serializers.CharField()
    warnings = serializers.ListField(child=serializers.CharField())
    spec = serializers.DictField(help_text="As in job.yaml, with the chosen values.")
    code = serializers.CharField(allow_null=True, help_text="The folder to send, relative to the job file.")
    environment = serializers.CharField(allow_null=True)
    roles = serializers.DictField(child=RolePreviewSerializer())
    parameters = serializers.DictField()
    group = serializers.CharField()
    waiting = WaitingDetailSerializer(allow_null=True, help_text="Why it would not start at once.")
    offer = OfferSerializer(allow_null=True, help_text="A change with which it would.")
    price_per_hour = Money()
    price_at_time_limit = Money(help_text="Null without a price or a time limit.")
    currency = serializers.CharField()


@dataclass(frozen=True)
class LaunchRequest:
    project: Project
    source: Template | Draft
    file: JobFile
    spec: JobSpec
    group: str | None

    @classmethod
    def read(cls, view: ApiView) -> Self:
        user = view.user
        project = find_project(user, view.named("project"))
        require_role(user, project, Role.MEMBER)
        body = view.body(LaunchSerializer)

        template = find_template(user, body["template"]) if "template" in body else None
        if "job_file" in body:
            file = read_job_file(body["job_file"], body["filename"])
        elif template and "job" not in body:
            file = JobFile("runyard", template.version.spec)
        else:
            file = JobFile("runyard", spec_from_data(body["job"]))
        check_manifest(files := body.get("files", []))
        spec = file.spec.with_settings(body["settings"]).with_parameters(body["parameters"])
        named = file.spec.with_settings({"name": file.spec.name or spec.name})
        return cls(project, template or Draft(named, files), file, spec, body.get("group"))


def idempotency_of(request: Request) -> Idempotency:
    key = request.headers.get(IDEMPOTENCY_KEY.name, "")
    if len(key) > 255:
        raise Refused.because("The key is over 255 characters.", field=IDEMPOTENCY_KEY.name)
    asked = json.dumps([request.path, request.data], sort_keys=True)
    return Idempotency(key, hashlib.sha256(asked.encode()).hexdigest())
