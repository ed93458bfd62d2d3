from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from accounts.access import find_project, require_role
from accounts.api.base import PROJECT_PARAMETER, ApiView
from accounts.models import Role
from compute.actions.project_environments import delete_project_environment, set_project_environment


class ProjectEnvironmentContentSerializer(serializers.Serializer):
    base = serializers.CharField(
        required=False, allow_blank=True, help_text="One of the installation's; python by default."
    )
    image = serializers.CharField(required=False, allow_blank=True, help_text="Instead of a base.")
    requirements = serializers.ListField(child=serializers.CharField(), required=False)


class ProjectEnvironmentSerializer(ProjectEnvironmentContentSerializer):
    name = serializers.CharField()
    updated_at = serializers.DateTimeField()
    updated_by = serializers.EmailField(source="updated_by.email", allow_null=True)


class ProjectEnvironments(ApiView):
    serializer_class = ProjectEnvironmentSerializer
    ordering = ("name",)

    @extend_schema(
        summary="List a project's own environments",
        parameters=[PROJECT_PARAMETER],
        responses=ProjectEnvironmentSerializer(many=True),
    )
    def get(self, request: Request) -> Response:
        return self.listing(self.queried_project().environments.select_related("updated_by"))


class ProjectEnvironmentDetail(ApiView):
    serializer_class = ProjectEnvironmentSerializer

    @extend_schema(
        summary="Define or replace a project's environment",
        parameters=[PROJECT_PARAMETER],
        request=ProjectEnvironmentContentSerializer,
        responses={200: ProjectEnvironmentSerializer, 201: ProjectEnvironmentSerializer},
    )
    def put(self, request: Request, name: str) -> Response:
        project = find_project(self.user, self.named("project"))
        require_role(self.user, project, Role.MEMBER)
        content = self.body(ProjectEnvironmentContentSerializer)
        environment, is_new = set_project_environment(project, name, **content, actor=self.user)
        return self.reply(environment, 201 if is_new else 200)

    @extend_schema(summary="Delete a project's environment", parameters=[PROJECT_PARAMETER])
    def delete(self, request: Request, name: str) -> Response:
        delete_project_environment(self.queried_project(), name, actor=self.user)
        return Response(status=204)
