from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from accounts.access import require_role
from accounts.api.base import PROJECT_PARAMETER, ApiView
from accounts.models import Role
from storage.api.serializers import (
    MissingSerializer,
    OfferSerializer,
    SizeSerializer,
    UploadProgressSerializer,
)
from storage.blobs import store_blob
from storage.snapshots import check_snapshot_size
from storage.uploads import advance_upload, answer_offer


class UploadView(ApiView):
    def organization_id(self) -> str:
        project = self.queried_project()
        require_role(self.user, project, Role.MEMBER)
        return project.organization_id


class Uploads(UploadView):
    @extend_schema(parameters=[PROJECT_PARAMETER], request=OfferSerializer, responses=MissingSerializer)
    def post(self, request: Request) -> Response:
        """Offer files by their hashes, and learn which the organization does not have yet."""
        organization_id = self.organization_id()
        return Response(answer_offer(organization_id, self.body(OfferSerializer)["files"]))


class Upload(UploadView):
    @extend_schema(
        parameters=[PROJECT_PARAMETER],
        request={"application/octet-stream": OpenApiTypes.BINARY},
        responses={204: None},
    )
    def put(self, request: Request, sha256: str) -> Response:
        """Send one file's bytes, with a Content-Length."""
        organization_id = self.organization_id()
        check_snapshot_size(1, int(request.headers.get("Content-Length") or 0))
        store_blob(organization_id, sha256, request)
        return Response(status=204)


class UploadParts(UploadView):
    @extend_schema(parameters=[PROJECT_PARAMETER], request=SizeSerializer, responses=UploadProgressSerializer)
    def post(self, request: Request, sha256: str) -> Response:
        """Send a large file straight to S3: send the parts that this lists, and repeat until it is stored."""
        organization_id, size = self.organization_id(), self.body(SizeSerializer)["size"]
        check_snapshot_size(1, size)
        return Response(advance_upload(organization_id, f"user {self.user.pk}", sha256, size))
