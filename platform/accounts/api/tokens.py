from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from accounts.access import find, find_organization
from accounts.actions.tokens import create_token, revoke_token
from accounts.api.base import ORGANIZATION_HELP, ApiView
from accounts.models import ApiToken


class TokenSerializer(serializers.Serializer):
    id = serializers.CharField()
    name = serializers.CharField()
    organization = serializers.CharField(source="organization.slug")
    prefix = serializers.CharField(help_text="The token's first characters.")
    created_at = serializers.DateTimeField()
    last_used_at = serializers.DateTimeField(allow_null=True, help_text="To the minute.")


class IssuedTokenSerializer(TokenSerializer):
    token = serializers.CharField(help_text="Shown only now.")


class NewTokenSerializer(serializers.Serializer):
    organization = serializers.CharField(required=False, help_text=ORGANIZATION_HELP)
    name = serializers.CharField(max_length=100)


class TokensView(ApiView):
    serializer_class = TokenSerializer

    @extend_schema(summary="List the caller's tokens", responses=TokenSerializer(many=True))
    def get(self, request: Request) -> Response:
        return self.listing(ApiToken.objects.visible_to(self.user).select_related("organization"))

    @extend_schema(
        summary="Create a token", request=NewTokenSerializer, responses={201: IssuedTokenSerializer}
    )
    def post(self, request: Request) -> Response:
        organization = find_organization(self.user, self.named("organization"))
        token, plaintext = create_token(self.user, organization, self.body(NewTokenSerializer)["name"])
        return Response({**TokenSerializer(token).data, "token": plaintext}, status=201)


class TokenView(ApiView):
    @extend_schema(summary="Revoke a token", responses={204: None})
    def delete(self, request: Request, token_id: str) -> Response:
        revoke_token(find(ApiToken.objects.visible_to(self.user), "token", pk=token_id), actor=self.user)
        return Response(status=204)
