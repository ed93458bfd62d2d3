"""The agent's routes for members' buckets."""

from django.urls import path
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from runs.agent_api.views import AgentView
from runs.api.connections import FetchedObjectSerializer
from runs.s3.folders import folder_named, record_fetched_code
from runs.s3.signing import READING, WRITING
from storage.snapshots import MAX_FILES


class SigningSerializer(serializers.Serializer):
    folder = serializers.CharField(trim_whitespace=False)
    action = serializers.ChoiceField([*READING, *WRITING])
    paths = serializers.ListField(
        child=serializers.CharField(trim_whitespace=False, allow_blank=True, max_length=2048), max_length=1000
    )
    token = serializers.CharField(default="", allow_blank=True, trim_whitespace=False, max_length=8192)
    number = serializers.IntegerField(default=0, min_value=0, max_value=10_000)


class FetchedSerializer(serializers.Serializer):
    files = serializers.ListField(child=FetchedObjectSerializer(), max_length=MAX_FILES)


class Addresses(AgentView):
    def post(self, request: Request) -> Response:
        asked = self.body(SigningSerializer)
        folder = folder_named(self.replica, asked["folder"])
        signed = [
            folder.signed(asked["action"], each, asked["token"], asked["number"]) for each in asked["paths"]
        ]
        return Response({"addresses": signed})


class Fetched(AgentView):
    def post(self, request: Request) -> Response:
        record_fetched_code(self.replica, self.body(FetchedSerializer)["files"])
        return Response({})


urlpatterns = [
    path("s3/addresses", Addresses.as_view(), name="agent-s3-addresses"),
    path("s3/code", Fetched.as_view(), name="agent-s3-code"),
]
