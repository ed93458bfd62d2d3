"""A run's checkpoints, and an organization's use of storage."""

from dataclasses import replace
from typing import Any

from django.http import StreamingHttpResponse
from django.urls import path
from drf_spectacular.utils import extend_schema, inline_serializer
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from accounts.access import find, require_instance_admin
from accounts.api.base import PROJECT_PARAMETER, ApiView
from accounts.errors import NotFound
from accounts.models import Organization
from runs.checkpoints.listing import listed_checkpoints
from runs.lifecycle.workloads import slots_of
from runs.lookups import find_run
from runs.models.reports import CommitFile
from runs.outputs import replica_prefix
from storage.api.serializers import BYTES
from storage.downloads import tar_download
from storage.quotas import set_quota, usage_of
from storage.surveys import last_surveyed


class CheckpointSerializer(serializers.Serializer):
    name = serializers.CharField(help_text="Its path in the output folder.")
    state = serializers.CharField(help_text="latest (what a restart gets), earlier or incomplete.")
    attempt = serializers.IntegerField()
    count = serializers.IntegerField(help_text="Which commit of this name it is in its attempt, from 1.")
    size = serializers.IntegerField()
    replicas = serializers.ListField(child=serializers.CharField(), help_text="Those that committed it.")
    awaited = serializers.ListField(
        child=serializers.CharField(), help_text="Those whose part is not stored."
    )
    committed_at = serializers.DateTimeField()


class Checkpoints(ApiView):
    @extend_schema(
        operation_id="runs_checkpoints_list",
        responses=inline_serializer(
            "CheckpointList",
            {"results": CheckpointSerializer(many=True), "next": serializers.CharField(allow_null=True)},
        ),
    )
    def get(self, request: Request, id: str) -> Response:
        """Those that are kept, newest first."""
        listed = listed_checkpoints(find_run(self.user, id))
        return Response({"results": CheckpointSerializer(listed, many=True).data, "next": None})


class CheckpointArchive(ApiView):
    @extend_schema(operation_id="runs_checkpoint_archive", responses=BYTES)
    def get(self, request: Request, id: str) -> StreamingHttpResponse:
        """The last whole checkpoint as it was committed, with the paths that outputs have."""
        run = find_run(self.user, id)
        if not run.commits.filter(is_latest=True).exists():
            raise NotFound.because(f"{run.label} has no whole checkpoint.")
        prefixes = [replica_prefix(run, f"{slot.role}-{slot.number}") for slot in slots_of(run.spec)]
        stored = CommitFile.objects.filter(commit__run=run, commit__is_latest=True).select_related("commit")
        files = [replace(file.entry, path=prefixes[file.commit.rank] + file.path) for file in stored]
        return tar_download(run.project.organization_id, sorted(files), f"{run.pk}-checkpoint.tar")


class StorageQuotaSerializer(serializers.Serializer):
    quota_bytes = serializers.IntegerField(allow_null=True, help_text="Null for no quota.")


class StorageUsageSerializer(StorageQuotaSerializer):
    organization = serializers.CharField(help_text="Its slug.")
    used_bytes = serializers.IntegerField()
    kinds = serializers.DictField(child=serializers.IntegerField(), help_text="They add up to used_bytes.")
    unreferenced_bytes = serializers.IntegerField(help_text="Waiting to be removed, and not counted.")
    surveyed_at = serializers.DateTimeField(allow_null=True, help_text="When files were last sorted by kind.")


def _usage(organization: Organization) -> Response:
    usage = usage_of(organization.pk)
    fields: dict[str, Any] = {
        "organization": organization.slug,
        "surveyed_at": last_surveyed(organization.pk),
    }
    return Response(StorageUsageSerializer({**vars(usage), "used_bytes": usage.used_bytes, **fields}).data)


class StorageUsage(ApiView):
    @extend_schema(parameters=[PROJECT_PARAMETER], responses=StorageUsageSerializer)
    def get(self, request: Request) -> Response:
        """What the project's organization stores, and its quota."""
        return _usage(self.queried_project().organization)


class StorageQuota(ApiView):
    def organization(self, slug: str) -> Organization:
        require_instance_admin(self.user)
        return find(Organization.objects.tenants(), "organization", slug=slug)

    @extend_schema(responses=StorageUsageSerializer)
    def get(self, request: Request, organization: str) -> Response:
        """Any organization's, by its slug, for an instance admin."""
        return _usage(self.organization(organization))

    @extend_schema(request=StorageQuotaSerializer, responses=StorageUsageSerializer)
    def put(self, request: Request, organization: str) -> Response:
        found = self.organization(organization)
        set_quota(found, self.body(StorageQuotaSerializer)["quota_bytes"], actor=self.user)
        return _usage(found)


urlpatterns = [
    path("runs/<str:id>/checkpoints", Checkpoints.as_view(), name="api-run-checkpoints"),
    path("runs/<str:id>/checkpoint.tar", CheckpointArchive.as_view(), name="api-run-checkpoint-archive"),
    path("storage-usage", StorageUsage.as_view(), name="api-storage-usage"),
    path("storage-quotas/<str:organization>", StorageQuota.as_view(), name="api-storage-quota"),
]
