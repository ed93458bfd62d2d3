from dataclasses import asdict

from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from accounts.access import require_role
from accounts.api.base import PROJECT_PARAMETER, ApiView
from accounts.models import Role
from storage.api.serializers import (
    MissingSerializer,
    NextPieceSerializer,
    OfferSerializer,
    PieceSerializer,
    SizeSerializer,
    UploadProgressSerializer,
)
from storage.blobs import missing_blobs, store_blob, store_small_blobs
from storage.bundles import read_bundle
from storage.pieces import next_piece, receive_piece
from storage.quotas import require_room
from storage.snapshots import check_snapshot_size
from storage.uploads import advance_upload, answer_offer

_BYTES = {"application/octet-stream": OpenApiTypes.BINARY}


class UploadView(ApiView):
    def organization_id(self) -> str:
        project = self.queried_project()
        require_role(self.user, project, Role.MEMBER)
        return project.organization_id

    def length(self) -> int:
        return int(self.request.headers.get("Content-Length") or 0)

    @property
    def sender(self) -> str:
        return f"user {self.user.pk}"


class Uploads(UploadView):
    @extend_schema(parameters=[PROJECT_PARAMETER], request=OfferSerializer, responses=MissingSerializer)
    def post(self, request: Request) -> Response:
        """Offer files by their hashes, and learn which the organization does not have yet."""
        organization_id = self.organization_id()
        files = self.body(OfferSerializer)["files"]
        answer = answer_offer(organization_id, files)
        if answer["missing"]:
            sizes = {file["sha256"]: file["size"] for file in files}
            require_room(organization_id, sum(sizes[sha256] for sha256 in answer["missing"]))
        return Response(answer)


class Upload(UploadView):
    @extend_schema(
        parameters=[PROJECT_PARAMETER],
        request=_BYTES,
        responses={204: None},
    )
    def put(self, request: Request, sha256: str) -> Response:
        """Send one file's bytes, with a Content-Length."""
        organization_id = self.organization_id()
        check_snapshot_size(1, self.length())
        _require_room_for(organization_id, sha256, self.length())
        store_blob(organization_id, sha256, request)
        return Response(status=204)


class UploadParts(UploadView):
    @extend_schema(parameters=[PROJECT_PARAMETER], request=SizeSerializer, responses=UploadProgressSerializer)
    def post(self, request: Request, sha256: str) -> Response:
        """Send a large file straight to S3: send the parts that this lists, and repeat until it is stored."""
        organization_id, size = self.organization_id(), self.body(SizeSerializer)["size"]
        _require_room_for(organization_id, sha256, size)
        return Response(advance_upload(organization_id, self.sender, sha256, size))


class UploadPieces(UploadView):
    @extend_schema(parameters=[PROJECT_PARAMETER], request=SizeSerializer, responses=NextPieceSerializer)
    def post(self, request: Request, sha256: str) -> Response:
        """Begin or resume a large file that goes through the server, and learn which piece to send."""
        organization_id, size = self.organization_id(), self.body(SizeSerializer)["size"]
        _require_room_for(organization_id, sha256, size)
        return Response(asdict(next_piece(organization_id, self.sender, sha256, size)))

    @extend_schema(
        parameters=[PROJECT_PARAMETER, PieceSerializer], request=_BYTES, responses=NextPieceSerializer
    )
    def put(self, request: Request, sha256: str) -> Response:
        """Send the piece that the last answer asked for, with a Content-Length, and learn the next."""
        organization_id, piece = self.organization_id(), self.query(PieceSerializer)
        size, offset = piece["size"], piece["offset"]
        _require_room_for(organization_id, sha256, size)
        return Response(asdict(receive_piece(organization_id, self.sender, sha256, size, offset, request)))


class UploadBundle(UploadView):
    # Not POST, whose body the CSRF check of a browser would try to parse.
    @extend_schema(parameters=[PROJECT_PARAMETER], request=_BYTES, responses={204: None})
    def put(self, request: Request) -> Response:
        """Send up to 1,000 small files, 9 MiB in all. Each is a line `SHA256 SIZE`, then its bytes."""
        organization_id = self.organization_id()
        contents = read_bundle(request, self.length())
        if missing := missing_blobs(organization_id, contents):
            require_room(organization_id, sum(len(contents[sha256]) for sha256 in missing))
            store_small_blobs(organization_id, (contents[sha256] for sha256 in missing))
        return Response(status=204)


def _require_room_for(organization_id: str, sha256: str, size: int) -> None:
    if missing_blobs(organization_id, [sha256]):
        require_room(organization_id, size)
