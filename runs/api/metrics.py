from drf_spectacular.utils import extend_schema, extend_schema_field
from numpy import flatnonzero, isfinite
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from accounts.api.base import ApiView
from accounts.errors import NotFound
from runs.lookups import find_run
from runs.metrics.points import Points
from runs.metrics.reading import FIRST_STEP, LAST_STEP, curve, summaries

MAX_POINTS = 1_000_000
_NON_FINITE = {"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}


class SummarySerializer(serializers.Serializer):
    key = serializers.CharField()
    count = serializers.IntegerField(help_text="Points logged, with those that a later attempt hides.")
    last_step = serializers.IntegerField()
    last_value = serializers.FloatField(allow_null=True, help_text="Null if it was not finite.")


class SummariesSerializer(serializers.Serializer):
    results = SummarySerializer(many=True)
    next = serializers.URLField(allow_null=True)


class SeriesQuerySerializer(serializers.Serializer):
    key = serializers.CharField(trim_whitespace=False)
    points = serializers.IntegerField(
        default=1000, min_value=1, help_text=f"Over {MAX_POINTS:,} counts as that."
    )
    first_step = serializers.IntegerField(default=FIRST_STEP, min_value=FIRST_STEP, max_value=LAST_STEP)
    last_step = serializers.IntegerField(default=LAST_STEP, min_value=FIRST_STEP, max_value=LAST_STEP)


@extend_schema_field({"oneOf": [{"type": "number"}, {"type": "string", "enum": list(_NON_FINITE.values())}]})
class ValueField(serializers.Field):
    pass


class SeriesSerializer(serializers.Serializer):
    key = serializers.CharField()
    count = serializers.IntegerField(help_text="Before downsampling.")
    step = serializers.ListField(child=serializers.IntegerField())
    time = serializers.ListField(child=serializers.IntegerField(), help_text="Milliseconds since 1970.")
    value = serializers.ListField(child=ValueField())


class Metrics(ApiView):
    pagination_class = None

    @extend_schema(responses=SummariesSerializer)
    def get(self, request: Request, id: str) -> Response:
        """Every key that the run has logged, with its latest point."""
        return Response(
            {"results": [vars(each) for each in summaries(find_run(self.user, id))], "next": None}
        )


class MetricSeries(ApiView):
    pagination_class = None

    @extend_schema(parameters=[SeriesQuerySerializer], responses=SeriesSerializer)
    def get(self, request: Request, id: str) -> Response:
        """All points if there are at most `points`; else real extremes, at most four times as many."""
        run = find_run(self.user, id)
        query = self.query(SeriesQuerySerializer)
        size = min(query["points"], MAX_POINTS)
        found = curve(run, query["key"], size, query["first_step"], query["last_step"])
        if found is None:
            raise NotFound.because("The run has logged nothing under this key.", field="key")
        points = found.points
        columns = {"step": points.step.tolist(), "time": points.time.tolist(), "value": _json_values(points)}
        return Response({"key": query["key"], "count": found.count, **columns})


def _json_values(points: Points) -> list[float | str]:
    values: list[float | str] = points.value.tolist()
    for position in flatnonzero(~isfinite(points.value)):
        values[position] = _NON_FINITE[str(values[position])]
    return values
