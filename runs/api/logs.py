from collections.abc import Iterable
from itertools import islice

from django.http import StreamingHttpResponse
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import remove_query_param, replace_query_param

from accounts.api.base import ApiView
from runs.logs.store import Line, Log
from runs.logs.text import plain_log
from runs.lookups import find_run
from storage.api.serializers import BYTES
from storage.downloads import attachment

MAX_LINES = 10_000
MAX_REPLY_CHARS = 4 * 2**20
_LAST_LINE = 2**62


class LogChoiceSerializer(serializers.Serializer):
    replica = serializers.CharField(required=False, help_text="Such as worker-0; by default all, merged.")
    attempt = serializers.IntegerField(required=False, min_value=1)


class LogQuerySerializer(LogChoiceSerializer):
    after = serializers.IntegerField(
        default=0, min_value=0, max_value=_LAST_LINE, help_text="A line's number."
    )
    limit = serializers.IntegerField(default=1000, min_value=1, max_value=MAX_LINES)
    tail = serializers.IntegerField(
        required=False, min_value=0, max_value=MAX_LINES, help_text="The last so many lines instead."
    )
    before = serializers.IntegerField(
        required=False, min_value=1, max_value=_LAST_LINE, help_text="With tail: the last before this line."
    )


class LiveLineSerializer(serializers.Serializer):
    replica = serializers.CharField()
    text = serializers.CharField(help_text="May hold ANSI colour codes.")


class LineSerializer(LiveLineSerializer):
    number = serializers.IntegerField(help_text="From 1, through all replicas and attempts.")
    time = serializers.IntegerField(help_text="Milliseconds since 1970.")
    attempt = serializers.IntegerField()


class LogPageSerializer(serializers.Serializer):
    results = LineSerializer(many=True)
    next = serializers.URLField(allow_null=True, help_text="Set if more lines are there already.")
    cursor = serializers.IntegerField(help_text="Pass it as `after` to follow the log.")
    live = LiveLineSerializer(many=True, help_text="Unfinished lines, such as progress bars.")
    ended = serializers.BooleanField(help_text="The run has ended, and no line follows these.")


class Logs(ApiView):
    pagination_class = None

    @extend_schema(parameters=[LogQuerySerializer], responses=LogPageSerializer)
    def get(self, request: Request, id: str) -> Response:
        run = find_run(self.user, id)  # before the log: a run that had ended then has all its lines
        query = self.query(LogQuerySerializer)
        log = Log(run, replica=query.get("replica"), attempt=query.get("attempt"))
        if "tail" in query:
            lines = _within_size(islice(log.before(query.get("before")), query["tail"]))[::-1]
            cursor = min(log.length, query.get("before", _LAST_LINE) - 1)
        else:
            lines = _within_size(islice(log.after(query["after"]), query["limit"]))
            cursor = lines[-1].number if lines else max(log.length, query["after"])
        more = cursor < log.length and next(log.after(cursor), None) is not None
        onward = remove_query_param(remove_query_param(request.build_absolute_uri(), "tail"), "before")
        return Response(
            {
                "results": [vars(line) for line in lines],
                "next": replace_query_param(onward, "after", cursor) if more else None,
                "cursor": cursor,
                "live": [{"replica": each.name, "text": each.live_line} for each in log.unfinished()],
                "ended": run.has_ended and not more,
            }
        )


def _within_size(lines: Iterable[Line]) -> list[Line]:
    kept, size = [], 0
    for line in lines:
        kept.append(line)
        if (size := size + len(line.text)) >= MAX_REPLY_CHARS:
            break
    return kept


class LogFile(ApiView):
    @extend_schema(parameters=[LogChoiceSerializer], responses=BYTES)
    def get(self, request: Request, id: str) -> StreamingHttpResponse:
        """The whole log as plain text."""
        run = find_run(self.user, id)
        return attachment(plain_log(Log(run, **self.query(LogChoiceSerializer))), f"{run.pk}.log")
