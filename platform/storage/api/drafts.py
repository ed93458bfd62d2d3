"""Making a dataset's version from uploaded files: begin a draft, list the files in batches, finish it."""

from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from accounts.access import find, find_project, require_role
from accounts.api.base import PROJECT_PARAMETER, ApiView
from accounts.models import Role
from storage.api.version_serializers import (
    DatasetVersionSerializer,
    DraftSerializer,
    FileBatchSerializer,
    NamingSerializer,
)
from storage.datasets import begin_draft, extend_draft, finish_draft
from storage.models import DatasetDraft


class DraftView(ApiView):
    serializer_class = DraftSerializer

    def draft(self, draft_id: str) -> DatasetDraft:
        drafts = DatasetDraft.objects.visible_to(self.user).select_related("project", "tree")
        draft: DatasetDraft = find(drafts, "draft", pk=draft_id)
        require_role(self.user, draft.project, Role.MEMBER)
        return draft


class Drafts(DraftView):
    @extend_schema(parameters=[PROJECT_PARAMETER], request=NamingSerializer, responses={201: DraftSerializer})
    def post(self, request: Request) -> Response:
        """Begin a version. Nobody sees it until it is finished, and a day without a batch discards it."""
        project = find_project(self.user, self.named("project"))
        require_role(self.user, project, Role.MEMBER)
        return self.reply(begin_draft(project, **self.body(NamingSerializer), actor=self.user), 201)


class DraftFiles(DraftView):
    @extend_schema(request=FileBatchSerializer)
    def post(self, request: Request, draft_id: str) -> Response:
        """Add a batch of files. Sending one again does no harm."""
        draft = self.draft(draft_id)
        extend_draft(draft, self.body(FileBatchSerializer)["files"], actor=self.user)
        return self.reply(draft)


class DraftFinish(DraftView):
    @extend_schema(request=None, responses=DatasetVersionSerializer)
    def post(self, request: Request, draft_id: str) -> Response:
        """Make the version. Asked again, it gives the same one."""
        return Response(DatasetVersionSerializer(finish_draft(self.draft(draft_id), actor=self.user)).data)
