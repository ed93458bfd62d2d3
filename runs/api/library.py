"""Datasets and models where they meet runs: made from outputs, used by mounts, and deleted."""

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from accounts.access import require_role
from accounts.api.base import ApiView
from accounts.models import Role
from runs.library import delete_versions, mounts_of
from runs.lookups import find_run
from runs.releasing import dataset_from_output, release_model
from storage.api.version_serializers import (
    DatasetVersionSerializer,
    DescriptionSerializer,
    ModelVersionSerializer,
    NamingSerializer,
)
from storage.api.versions import KindView, in_project
from storage.versions import describe


class ReleaseSerializer(NamingSerializer):
    replica = serializers.CharField(
        default="", allow_blank=True, help_text="Release only this one's files. By default, those of all."
    )


class OutputDatasetSerializer(NamingSerializer):
    folder = serializers.CharField(
        default="output",
        allow_blank=True,
        trim_whitespace=False,
        help_text="As the outputs are listed, such as output/clean or worker-0/output.",
    )


class VersionUseSerializer(serializers.Serializer):
    run = serializers.CharField(source="run_id")
    name = serializers.CharField(source="run.name")
    number = serializers.IntegerField(source="run.number")
    state = serializers.CharField(source="run.state")
    path = serializers.CharField(help_text="Where it was mounted.")


@in_project
class Named(KindView):
    def get(self, request: Request, name: str) -> Response:
        return self.reply(self.kind.find(self.queried_project(), name))

    @extend_schema(request=DescriptionSerializer)
    def patch(self, request: Request, name: str) -> Response:
        named = self.kind.find(self.queried_project(), name)
        require_role(self.user, named.project, Role.MEMBER)
        describe(named, self.body(DescriptionSerializer).get("description", ""), actor=self.user)
        return self.reply(named)

    def delete(self, request: Request, name: str) -> Response:
        """With all its versions. 409 while a run that has not ended uses one."""
        delete_versions(self.kind.find(self.queried_project(), name), actor=self.user)
        return Response(status=204)


@in_project
class Version(KindView):
    def get(self, request: Request, name: str, number: str) -> Response:
        """`number` may be `latest`."""
        return self.reply(self.version_at(name, number))

    def delete(self, request: Request, name: str, number: str) -> Response:
        """409 while a run that has not ended uses it."""
        version = self.version_at(name, number)
        delete_versions(version.parent, version.number, actor=self.user)
        return Response(status=204)


@in_project
class Uses(KindView):
    serializer_class = VersionUseSerializer
    ordering = ("-id",)

    @extend_schema(responses=VersionUseSerializer(many=True))
    def get(self, request: Request, name: str, number: str) -> Response:
        """The runs that mounted it, the latest first."""
        version = self.version_at(name, number)
        return self.listing(mounts_of(version.parent, version.number).select_related("run"))


class Release(ApiView):
    serializer_class = ModelVersionSerializer

    @extend_schema(request=ReleaseSerializer, responses={201: ModelVersionSerializer})
    def post(self, request: Request, id: str) -> Response:
        """Release the run's model. 409 if replicas saved unlike files under one path, and none is chosen."""
        run = find_run(self.user, id)
        require_role(self.user, run.project, Role.MEMBER)
        return self.reply(release_model(run, **self.body(ReleaseSerializer), actor=self.user), 201)


class OutputDataset(ApiView):
    serializer_class = DatasetVersionSerializer

    @extend_schema(request=OutputDatasetSerializer, responses={201: DatasetVersionSerializer})
    def post(self, request: Request, id: str) -> Response:
        """Make a dataset's version from a folder of the run's outputs."""
        run = find_run(self.user, id)
        require_role(self.user, run.project, Role.MEMBER)
        return self.reply(
            dataset_from_output(run, **self.body(OutputDatasetSerializer), actor=self.user), 201
        )
