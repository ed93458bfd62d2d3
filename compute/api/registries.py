from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from accounts.access import find, find_project, require_role
from accounts.api.base import PROJECT_PARAMETER, ApiView
from accounts.models import Role
from compute.actions.registries import delete_credential, registry_named, set_credential


class RegistryCredentialSerializer(serializers.Serializer):
    registry = serializers.CharField(help_text="A host, with its port if it has one.")
    username = serializers.CharField(max_length=255)
    password = serializers.CharField(write_only=True, help_text="Or an access token. No reply ever holds it.")


class Registries(ApiView):
    serializer_class = RegistryCredentialSerializer
    ordering = ("registry",)

    @extend_schema(
        summary="List the registries for which a project has credentials",
        parameters=[PROJECT_PARAMETER],
        responses=RegistryCredentialSerializer(many=True),
    )
    def get(self, request: Request) -> Response:
        return self.listing(self.queried_project().registry_credentials.all())

    @extend_schema(
        summary="Set or replace the credentials for a registry",
        parameters=[PROJECT_PARAMETER],
        responses={200: RegistryCredentialSerializer, 201: RegistryCredentialSerializer},
    )
    def post(self, request: Request) -> Response:
        project = find_project(self.user, self.named("project"))
        require_role(self.user, project, Role.MEMBER)
        body = self.body(RegistryCredentialSerializer)
        credential, is_new = set_credential(project, **body, actor=self.user)
        return self.reply(credential, 201 if is_new else 200)


class RegistryDetail(ApiView):
    @extend_schema(
        summary="Delete the credentials for a registry", parameters=[PROJECT_PARAMETER], responses={204: None}
    )
    def delete(self, request: Request, registry: str) -> Response:
        stored = self.queried_project().registry_credentials.all()
        delete_credential(find(stored, "registry", registry=registry_named(registry)), actor=self.user)
        return Response(status=204)
