"""Webhooks, and the caller's e-mail."""

from django.conf import settings
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from accounts.access import find_organization, find_project, require_role
from accounts.api.base import ORGANIZATION_HELP, PROJECT_PARAMETER, ApiView
from accounts.models import Organization, Role
from runs.models.notifications import Subscription, Topic
from runs.notifications import subscriptions

_PROJECT = [PROJECT_PARAMETER]
_ORGANIZATION = [OpenApiParameter("organization", str, description=ORGANIZATION_HELP)]


class WebhookSerializer(serializers.Serializer):
    name = serializers.CharField(read_only=True)
    url = serializers.CharField()
    topics = serializers.ListField(
        child=serializers.ChoiceField(Topic.choices), default=Topic.values, help_text="By default, all."
    )
    state = serializers.CharField(read_only=True, help_text="unused, working or failing.")
    delivered_at = serializers.DateTimeField(read_only=True, allow_null=True)


class WebhookWithSecretSerializer(WebhookSerializer):
    secret = serializers.CharField(read_only=True, help_text="No later reply holds it.")


class MailSerializer(serializers.Serializer):
    topics = serializers.ListField(child=serializers.ChoiceField(Topic.choices))
    email = serializers.CharField(read_only=True, source="user.email")
    has_mail_server = serializers.SerializerMethodField(help_text="Without one, no e-mail is sent.")

    def get_has_mail_server(self, _: Subscription) -> bool:
        return bool(settings.SENDS_MAIL)


class DeliverySerializer(serializers.Serializer):
    id = serializers.CharField(help_text="A request's webhook-id.")
    topic = serializers.CharField(help_text="Or test.")
    summary = serializers.CharField(source="data.summary")
    run = serializers.CharField(source="data.run.id", allow_null=True)
    state = serializers.CharField(help_text="waiting, retrying, delivered or failed.")
    tries = serializers.IntegerField()
    error = serializers.CharField(help_text="Of the last try.")
    created_at = serializers.DateTimeField()
    delivered_at = serializers.DateTimeField(allow_null=True)
    retry_at = serializers.DateTimeField(allow_null=True)


class WebhookView(ApiView):
    def webhook(self, name: str) -> Subscription:
        return subscriptions.find_webhook(
            find_project(self.user, self.named("project")), name, actor=self.user
        )


def _with_secret(webhook: Subscription, secret: str, status: int) -> Response:
    return Response({**WebhookSerializer(webhook).data, "secret": secret}, status=status)


class Webhooks(ApiView):
    serializer_class = WebhookSerializer
    ordering = ("name",)

    @extend_schema(
        summary="List a project's webhooks", parameters=_PROJECT, responses=WebhookSerializer(many=True)
    )
    def get(self, request: Request) -> Response:
        return self.listing(subscriptions.webhooks_of(self.queried_project(), actor=self.user))


class Webhook(WebhookView):
    serializer_class = WebhookSerializer

    @extend_schema(
        summary="Add or replace a webhook",
        parameters=_PROJECT,
        responses={200: WebhookSerializer, 201: WebhookWithSecretSerializer},
    )
    def put(self, request: Request, name: str) -> Response:
        project = find_project(self.user, self.named("project"))
        require_role(self.user, project, Role.ADMIN)
        given = self.body(WebhookSerializer)
        webhook, secret = subscriptions.set_webhook(project, name, **given, actor=self.user)
        return _with_secret(webhook, secret, 201) if secret else self.reply(webhook)

    @extend_schema(summary="Delete a webhook", parameters=_PROJECT, responses={204: None})
    def delete(self, request: Request, name: str) -> Response:
        subscriptions.delete_webhook(self.webhook(name), actor=self.user)
        return Response(status=204)


class WebhookSecret(WebhookView):
    serializer_class = WebhookWithSecretSerializer

    @extend_schema(summary="Replace a webhook's signing secret", parameters=_PROJECT, request=None)
    def post(self, request: Request, name: str) -> Response:
        webhook = self.webhook(name)
        return _with_secret(webhook, subscriptions.replace_secret(webhook, actor=self.user), 200)


class WebhookTest(WebhookView):
    serializer_class = DeliverySerializer

    @extend_schema(
        summary="Send a webhook a test, and then what waits for it",
        parameters=_PROJECT,
        request=None,
        responses={202: DeliverySerializer},
    )
    def post(self, request: Request, name: str) -> Response:
        return self.reply(subscriptions.send_test(self.webhook(name), actor=self.user), 202)


class WebhookDeliveries(WebhookView):
    serializer_class = DeliverySerializer

    @extend_schema(
        summary="List a webhook's deliveries, newest first",
        parameters=_PROJECT,
        responses=DeliverySerializer(many=True),
    )
    def get(self, request: Request, name: str) -> Response:
        return self.listing(subscriptions.deliveries_of(self.webhook(name)))


class MailView(ApiView):
    @property
    def organization(self) -> Organization:
        return find_organization(self.user, self.named("organization"))


class Mail(MailView):
    serializer_class = MailSerializer

    @extend_schema(summary="What the caller gets by e-mail, of their own runs", parameters=_ORGANIZATION)
    def get(self, request: Request) -> Response:
        return self.reply(subscriptions.mail_of(self.user, self.organization))

    @extend_schema(summary="Choose what the caller gets by e-mail", parameters=_ORGANIZATION)
    def put(self, request: Request) -> Response:
        return self.reply(
            subscriptions.choose_mail(self.user, self.organization, **self.body(MailSerializer))
        )


class MailTest(MailView):
    serializer_class = DeliverySerializer

    @extend_schema(
        summary="Send the caller a test e-mail",
        parameters=_ORGANIZATION,
        request=None,
        responses={202: DeliverySerializer},
    )
    def post(self, request: Request) -> Response:
        return self.reply(subscriptions.send_test_mail(self.user, self.organization), 202)


class MailDeliveries(MailView):
    serializer_class = DeliverySerializer

    @extend_schema(
        summary="List the caller's e-mails, newest first",
        parameters=_ORGANIZATION,
        responses=DeliverySerializer(many=True),
    )
    def get(self, request: Request) -> Response:
        return self.listing(subscriptions.deliveries_of(subscriptions.mail_of(self.user, self.organization)))
