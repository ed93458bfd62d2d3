"""Opening a run's port."""

from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from accounts.api.base import ApiView
from accounts.models import ApiToken
from runs.ports.opening import entrance_url
from runs.ports.origins import Port
from runs.ports.passes import TICKET_SECONDS


class PortSerializer(serializers.Serializer):
    port = serializers.IntegerField(source="number")
    url = serializers.CharField(source="link", help_text="It leads a member who is signed in to the port.")


class PortTicketSerializer(serializers.Serializer):
    port = serializers.IntegerField()
    url = serializers.CharField(help_text="On the port's own origin. It works once, and sets a cookie.")
    expires_in = serializers.IntegerField(help_text="Seconds.")


class OpenPort(ApiView):
    serializer_class = PortTicketSerializer

    @extend_schema(request=None)
    def post(self, request: Request, id: str, port: int) -> Response:
        """A link that lets its holder into the port as the caller, with no sign-in."""
        token = request.auth if isinstance(request.auth, ApiToken) else None
        url = entrance_url(Port(id, port), request, actor=self.user, token=token)
        return self.reply({"port": port, "url": url, "expires_in": TICKET_SECONDS})


urlpatterns = [path("runs/<str:id>/ports/<int:port>/open", OpenPort.as_view(), name="api-run-port-open")]
