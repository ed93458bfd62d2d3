from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from accounts.access import require_instance_admin
from accounts.api.base import ApiView
from compute.actions.environments import delete_environment, set_environment
from compute.environments import environments


class EnvironmentSerializer(serializers.Serializer):
    name = serializers.CharField()
    image = serializers.CharField()
    requirements = serializers.ListField(
        child=serializers.CharField(), allow_null=True, help_text="Null if it is only an image."
    )
    built_in = serializers.BooleanField()


class EnvironmentsSerializer(serializers.Serializer):
    results = EnvironmentSerializer(many=True)
    next = serializers.URLField(allow_null=True)


class EnvironmentContentSerializer(serializers.Serializer):
    image = serializers.CharField(
        required=False,
        allow_blank=True,
        allow_null=True,
        help_text="For Kubernetes. Without one, pods install the requirements as they start.",
    )
    requirements = serializers.ListField(
        child=serializers.CharField(), required=False, allow_null=True, help_text="For local runs."
    )


class Environments(ApiView):
    serializer_class = EnvironmentsSerializer
    pagination_class = None

    def get(self, request: Request) -> Response:
        return self.reply({"results": environments().values(), "next": None})


class EnvironmentDetail(ApiView):
    serializer_class = EnvironmentSerializer

    @extend_schema(
        request=EnvironmentContentSerializer,
        responses={200: EnvironmentSerializer, 201: EnvironmentSerializer},
    )
    def put(self, request: Request, name: str) -> Response:
        """Defines an environment, or overrides a built-in one. For instance admins."""
        require_instance_admin(self.user)
        given = {key: value for key, value in self.body(EnvironmentContentSerializer).items() if value}
        environment, is_new = set_environment(name, **given, actor=self.user)
        return self.reply(environment, 201 if is_new else 200)

    def delete(self, request: Request, name: str) -> Response:
        """Deletes an environment, or restores the built-in one that it overrides. For instance admins."""
        delete_environment(name, actor=self.user)
        return Response(status=204)
