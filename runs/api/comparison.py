"""Comparing runs, and finding what they can be compared by."""

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from accounts.api.base import PROJECT_PARAMETER, ApiView
from jobstore.api.job_serializers import DiffSerializer
from runs.comparing.columns import find_columns
from runs.comparing.comparison import (
    MAX_KEYS,
    MAX_METRICS,
    MAX_PARAMETERS,
    MAX_RUNS,
    MAX_TEXT,
    NOT_FINITE,
    compare,
    diff_runs,
    find_compared,
    keys_of,
)
from runs.lookups import find_run

_COLUMNS_OF_A_KIND = 50


class KeySearchSerializer(serializers.Serializer):
    search = serializers.CharField(default="", allow_blank=True, max_length=250, help_text="Words of a key.")


class RunsQuerySerializer(serializers.Serializer):
    run = serializers.ListField(child=serializers.CharField(), help_text=f"Up to {MAX_RUNS} ids.")


class ComparisonQuerySerializer(RunsQuerySerializer, KeySearchSerializer):
    key = serializers.ListField(
        child=serializers.CharField(trim_whitespace=False),
        default=list,
        max_length=MAX_METRICS,
        help_text=f"Metrics to give besides the {MAX_METRICS} leading ones that match the search.",
    )


class ComparedRunSerializer(serializers.Serializer):
    id = serializers.CharField()
    name = serializers.CharField()
    number = serializers.IntegerField()
    state = serializers.CharField()
    attempt = serializers.IntegerField()
    has_ended = serializers.BooleanField()
    is_external = serializers.BooleanField()


class ComparedRowSerializer(serializers.Serializer):
    name = serializers.CharField()
    values = serializers.ListField(help_text="In the order of the runs. Null where a run lacks it.")


class ComparisonSerializer(serializers.Serializer):
    runs = ComparedRunSerializer(many=True)
    parameters = ComparedRowSerializer(
        many=True, help_text=f"Up to {MAX_PARAMETERS} that differ, as text of up to {MAX_TEXT} characters."
    )
    settings = ComparedRowSerializer(many=True, help_text="Those that differ, as text.")
    metrics = ComparedRowSerializer(many=True, help_text=f'Last values: numbers, or "{NOT_FINITE}".')
    has_more_parameters = serializers.BooleanField()
    has_more_metrics = serializers.BooleanField()


class ComparedKeysSerializer(serializers.Serializer):
    results = serializers.ListField(child=serializers.CharField(), help_text=f"Up to {MAX_KEYS:,}.")


class DiffQuerySerializer(serializers.Serializer):
    run = serializers.CharField(help_text="The id of the run from which the changes lead to this one.")


class ColumnSerializer(serializers.Serializer):
    column = serializers.CharField(source="__str__", help_text="As `sort`, `where` and `column` take it.")
    kind = serializers.CharField(help_text="metric or parameter.")
    name = serializers.CharField()


class ColumnsSerializer(serializers.Serializer):
    results = ColumnSerializer(many=True)


class Comparison(ApiView):
    serializer_class = ComparisonSerializer

    @extend_schema(parameters=[ComparisonQuerySerializer])
    def get(self, request: Request) -> Response:
        """The parameters and settings in which runs differ, and their metrics' last values."""
        asked = self.query(ComparisonQuerySerializer)
        runs = find_compared(self.user, asked["run"])
        return self.reply(compare(runs, search=asked["search"], keys=asked["key"]))


class ComparedKeys(ApiView):
    serializer_class = ComparedKeysSerializer

    @extend_schema(parameters=[RunsQuerySerializer])
    def get(self, request: Request) -> Response:
        """The keys of the metrics that any of the runs has."""
        runs = find_compared(self.user, self.query(RunsQuerySerializer)["run"])
        return self.reply({"results": keys_of(runs)})


class RunDiff(ApiView):
    serializer_class = DiffSerializer

    @extend_schema(parameters=[DiffQuerySerializer])
    def get(self, request: Request, id: str) -> Response:
        """Of the code, and of the spec with the values chosen at launch. 409 for an external run."""
        new = find_run(self.user, id)
        return self.reply(diff_runs(find_run(self.user, self.query(DiffQuerySerializer)["run"]), new))


class RunColumns(ApiView):
    serializer_class = ColumnsSerializer

    @extend_schema(parameters=[PROJECT_PARAMETER, KeySearchSerializer])
    def get(self, request: Request) -> Response:
        """Up to 50 metrics and 50 parameters that the project's runs have, shortest name first."""
        project, search = self.queried_project(), self.query(KeySearchSerializer)["search"]
        return self.reply({"results": find_columns(project.pk, search, _COLUMNS_OF_A_KIND)})
