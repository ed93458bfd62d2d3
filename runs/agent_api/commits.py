"""The agent's routes for checkpoints."""

from django.urls import path, re_path
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from runs.agent_api.views import AgentView
from runs.checkpoints.commits import announce_commits, store_commit
from runyard.checkpoints import ALONE, RENAMED, SHARDED
from storage.api.serializers import FileSerializer


class CommitSerializer(serializers.Serializer):
    ordinal = serializers.IntegerField(min_value=1, max_value=2**53)
    name = serializers.CharField(trim_whitespace=False)
    count = serializers.IntegerField(min_value=1, max_value=2**53)
    how = serializers.ChoiceField([RENAMED, SHARDED, ALONE])
    is_folder = serializers.BooleanField()
    size = serializers.IntegerField(min_value=0, max_value=2**53)


class AnnouncementSerializer(serializers.Serializer):
    commits = serializers.ListField(child=CommitSerializer(), max_length=1000)


class CommitFilesSerializer(serializers.Serializer):
    files = serializers.ListField(child=FileSerializer(), max_length=1000)
    is_last = serializers.BooleanField()


class Commits(AgentView):
    def post(self, request: Request) -> Response:
        announce_commits(self.replica, **self.body(AnnouncementSerializer))
        return Response({})


class CommitFiles(AgentView):
    def post(self, request: Request, ordinal: str) -> Response:
        store_commit(self.replica, int(ordinal), **self.body(CommitFilesSerializer))
        return Response({})


urlpatterns = [
    path("commits", Commits.as_view(), name="agent-commits"),
    re_path("^commits/(?P<ordinal>[0-9]{1,16})$", CommitFiles.as_view(), name="agent-commit-files"),
]
