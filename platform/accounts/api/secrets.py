from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from accounts.access import find, find_project, require_role
from accounts.actions.secrets import delete_secret, set_secret
from accounts.api.base import PROJECT_PARAMETER, ApiView
from accounts.models import Role


class SecretSerializer(serializers.Serializer):
    name = serializers.CharField()
    updated_at = serializers.DateTimeField()
    updated_by = serializers.EmailField(source="updated_by.email", allow_null=True)


class SecretValueSerializer(serializers.Serializer):
    value = serializers.CharField(trim_whitespace=False, help_text="At most 64 KiB. No reply ever holds it.")


class SecretsView(ApiView):
    serializer_class = SecretSerializer
    ordering = ("name",)

    @extend_schema(
        summary="List the names of a project's secrets",
        parameters=[PROJECT_PARAMETER],
        responses=SecretSerializer(many=True),
    )
    def get(self, request: Request) -> Response:
        return self.listing(self.queried_project().secrets.select_related("updated_by").defer("ciphertext"))


class SecretView(ApiView):
    serializer_class = SecretSerializer

    @extend_schema(
        summary="Set or replace a secret",
        parameters=[PROJECT_PARAMETER],
        request=SecretValueSerializer,
        responses={200: SecretSerializer, 201: SecretSerializer},
    )
    def put(self, request: Request, name: str) -> Response:
        project = find_project(self.user, self.named("project"))
        require_role(self.user, project, Role.MEMBER)
        secret, is_new = set_secret(project, name, self.body(SecretValueSerializer)["value"], actor=self.user)
        return self.reply(secret, 201 if is_new else 200)

    @extend_schema(summary="Delete a secret", parameters=[PROJECT_PARAMETER])
    def delete(self, request: Request, name: str) -> Response:
        delete_secret(find(self.queried_project().secrets.all(), "secret", name=name), actor=self.user)
        return Response(status=204)
