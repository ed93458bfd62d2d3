"""The layout of a run's panels."""

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from accounts.api.base import ApiView
from accounts.errors import Refused
from runs.layouts import layout_of, reset_layout, save_layout
from runs.lookups import find_run


class LayoutSerializer(serializers.Serializer):
    panels = serializers.ListField(
        child=serializers.DictField(),
        required=False,
        help_text="Those on top, each as in a job file. Left out, they are the job file's.",
    )
    edited = serializers.DictField(
        child=serializers.DictField(),
        required=False,
        help_text="By key, a panel in its automatic one's place.",
    )
    removed = serializers.ListField(
        child=serializers.CharField(), required=False, help_text="Keys that get no automatic panel."
    )
    order = serializers.ListField(
        child=serializers.CharField(), required=False, help_text="Keys that come first in their groups."
    )
    is_saved = serializers.BooleanField(read_only=True, help_text="False while it is the job file's.")
    revision = serializers.CharField(
        required=False, help_text="Send it back to get a 409 if the layout has changed meanwhile."
    )


class RunLayout(ApiView):
    serializer_class = LayoutSerializer
    pagination_class = None

    def get(self, request: Request, id: str) -> Response:
        """It is shared by the project's runs of the same job, or by its external runs of the same name."""
        return self.reply(layout_of(find_run(self.user, id)))

    def put(self, request: Request, id: str) -> Response:
        """Replaces the whole layout."""
        run = find_run(self.user, id)
        if not isinstance(request.data, dict):
            raise Refused.because("Send the layout as a JSON object.")
        data = {name: value for name, value in request.data.items() if name not in ("revision", "is_saved")}
        return self.reply(save_layout(run, data, revision=self.named("revision"), actor=self.user))

    @extend_schema(responses={200: LayoutSerializer})
    def delete(self, request: Request, id: str) -> Response:
        """Goes back to the job file's layout."""
        return self.reply(reset_layout(find_run(self.user, id), actor=self.user))
