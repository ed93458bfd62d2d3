"""The agent's routes, but for batches. docs/agent.md describes the protocol."""

from typing import Any

from django.http import StreamingHttpResponse
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from accounts.access import find
from accounts.api.base import ApiView
from runs.agent_api.assignment import assignment_of
from runs.agent_api.tokens import live_replicas, refusal, replica_id_in
from runs.lifecycle.stalls import STALLED
from runs.outputs import record_outputs
from storage.api.serializers import FileSerializer, OfferSerializer, SizeSerializer
from storage.blobs import store_blob
from storage.downloads import file_download, tar_download
from storage.uploads import advance_upload, answer_offer


class ChangesSerializer(serializers.Serializer):
    files = serializers.ListField(child=FileSerializer(), max_length=1000)
    removed = serializers.ListField(child=serializers.CharField(trim_whitespace=False), max_length=1000)


class AgentView(ApiView):
    authentication_classes = []
    permission_classes = []
    schema = None

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        replica_id = replica_id_in(request.headers.get("Authorization", ""))
        replica = live_replicas().select_related("attempt__run__project").filter(pk=replica_id).first()
        if replica is None:
            raise refusal()
        self.replica, self.run = replica, replica.attempt.run
        self.organization_id = self.run.project.organization_id


class Assignment(AgentView):
    def get(self, request: Request) -> Response:
        return Response(assignment_of(self.replica))


class Stall(AgentView):
    def get(self, request: Request) -> Response:
        return Response({"stalled": self.replica.attempt.cause == STALLED})


class Code(AgentView):
    def get(self, request: Request) -> StreamingHttpResponse:
        snapshot = self.run.launched_version.snapshot
        return tar_download(snapshot.organization_id, snapshot.files, "code.tar")


class File(AgentView):
    def get(self, request: Request, sha256: str) -> StreamingHttpResponse:
        return file_download(self.organization_id, find(self.run.outputs.all(), "file", sha256=sha256).entry)


class Uploads(AgentView):
    def post(self, request: Request) -> Response:
        return Response(answer_offer(self.organization_id, self.body(OfferSerializer)["files"]))


class Upload(AgentView):
    def put(self, request: Request, sha256: str) -> Response:
        store_blob(self.organization_id, sha256, request)
        return Response({})


class UploadParts(AgentView):
    def post(self, request: Request, sha256: str) -> Response:
        size = self.body(SizeSerializer)["size"]
        return Response(advance_upload(self.organization_id, f"replica {self.replica.pk}", sha256, size))


class Outputs(AgentView):
    def post(self, request: Request) -> Response:
        record_outputs(self.replica, **self.body(ChangesSerializer))
        return Response({})
