from django.conf import settings
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from accounts.api.base import ApiView
from jobstore.lookups import find_template
from runs.api.serializers import Money
from runs.track_record import MIN_ORGANIZATIONS, MIN_RUNS, TrackRecord, track_records


class MediansSerializer(serializers.Serializer):
    gpu_model = serializers.CharField(help_text="CPU for runs without a GPU.")
    own = serializers.BooleanField(
        source="is_own", help_text="Of your organization's runs, or else of others'."
    )
    runs = serializers.IntegerField(help_text=f"That succeeded. Others' show from {MIN_RUNS}.")
    median_seconds = serializers.FloatField(source="seconds")
    median_cost = Money(source="cost", help_text=f"Others' shows once {MIN_ORGANIZATIONS} of them have paid.")


class TrackRecordSerializer(serializers.Serializer):
    launches = serializers.IntegerField()
    finished = serializers.IntegerField(help_text=f"Succeeded or failed. Others' count from {MIN_RUNS}.")
    success_rate = serializers.FloatField(allow_null=True, help_text="Of the finished, from 0 to 1.")
    by_gpu_model = MediansSerializer(many=True, source="medians")
    currency = serializers.SerializerMethodField()

    def get_currency(self, record: TrackRecord) -> str:
        return str(settings.CURRENCY)


class TemplateTrackRecord(ApiView):
    serializer_class = TrackRecordSerializer

    def get(self, request: Request, slug: str) -> Response:
        """How the template's runs have gone on this installation."""
        template = find_template(self.user, slug)
        return self.reply(track_records([template], self.user)[template.pk])
