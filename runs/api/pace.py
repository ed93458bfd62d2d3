"""A run's progress and time left."""

from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from accounts.api.base import ApiView
from runs.lookups import find_run
from runs.pace import pace_of


class PaceSerializer(serializers.Serializer):
    source = serializers.CharField(  # type: ignore[assignment]
        help_text="sdk for runyard.progress; log for a progress bar in the log, which may be one epoch's."
    )
    label = serializers.CharField(help_text="The bar's own, or empty.")  # type: ignore[assignment]
    done = serializers.FloatField()
    total = serializers.FloatField()
    fraction = serializers.FloatField(help_text="From 0 to 1.")
    seconds_left = serializers.FloatField(allow_null=True, help_text="Null when unknown.")
    seconds_to_limit = serializers.FloatField(allow_null=True, help_text="Null unless a time limit runs.")
    passes_time_limit = serializers.BooleanField()


class RunProgressSerializer(serializers.Serializer):
    progress = PaceSerializer(allow_null=True, help_text="Null if the latest attempt has told of none.")


class RunProgress(ApiView):
    serializer_class = RunProgressSerializer
    pagination_class = None

    def get(self, request: Request, id: str) -> Response:
        """As the run's header shows it."""
        return self.reply({"progress": pace_of(find_run(self.user, id))})
