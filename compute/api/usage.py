import csv
from typing import Any

from django.conf import settings
from django.http import HttpResponse
from django.utils.http import content_disposition_header
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from accounts.api.base import ApiView
from accounts.api.sheets import CSV_START, CSV_TYPE, GivesCsv, as_cell
from compute.usage import By, Report, Subject, Tally, rounded, usage_report

DAY_ERRORS: dict[str, Any] = {"invalid": "This is not a date. Write it as 2030-01-31."}


def _decimal(**options: Any) -> serializers.DecimalField:
    return serializers.DecimalField(max_digits=None, decimal_places=4, **options)


class PeriodSerializer(serializers.Serializer):
    def get_fields(self) -> dict[str, serializers.Field]:
        """`from` cannot be an attribute."""
        days = {
            "from": "The first day, in UTC. By default, the first of this month.",
            "to": "The last day, in UTC. It is included. By default, the last of this month.",
        }
        return super().get_fields() | {
            name: serializers.DateField(required=False, help_text=text, error_messages=DAY_ERRORS)
            for name, text in days.items()
        }


class UsageQuerySerializer(PeriodSerializer):
    by = serializers.ChoiceField(
        By.values,
        default=By.PROJECT.value,
        error_messages={"invalid_choice": f"Choose from {', '.join(By)}."},
    )
    project = serializers.CharField(
        required=False, help_text="ORGANIZATION/PROJECT. By default, all of yours."
    )
    group = serializers.CharField(required=False, help_text="A resource group's name.")
    all_organizations = serializers.BooleanField(
        default=False, help_text="For instance admins, and by project or group only."
    )


class TallySerializer(serializers.Serializer):
    gpu_hours = _decimal()
    cpu_hours = _decimal()
    runs = serializers.IntegerField()
    cost = _decimal(allow_null=True, help_text="Null if all the hours were in reserved groups.")


class UsageRowSerializer(TallySerializer):
    id = serializers.CharField(allow_null=True, help_text="Null for untagged runs, and for deleted users.")
    name = serializers.CharField()
    project = serializers.CharField(allow_null=True, help_text="Of a run.")
    link = serializers.CharField(allow_null=True, help_text="The path of a run's page.")


class UsageSerializer(PeriodSerializer):
    by = serializers.CharField()
    currency = serializers.CharField()
    total = TallySerializer(help_text="A run counts once here, though it counts under each of its tags.")
    results = UsageRowSerializer(many=True, help_text="The dearest first.")
    next = serializers.URLField(allow_null=True)


class UsageView(ApiView):
    pagination_class = None

    def report(self) -> Report:
        query = self.query(UsageQuerySerializer)
        first_day, last_day = query.pop("from", None), query.pop("to", None)
        return usage_report(self.user, first_day=first_day, last_day=last_day, **query)


class Usage(UsageView):
    @extend_schema(parameters=[UsageQuerySerializer], responses=UsageSerializer)
    def get(self, request: Request) -> Response:
        """Hours and cost in the projects that you can see, at the prices in force at each launch."""
        report = self.report()
        return Response(
            {
                "by": report.by,
                "from": report.first_day,
                "to": report.last_day,
                "currency": settings.CURRENCY,
                "total": _figures(report.total),
                "results": [subject._asdict() | _figures(tally) for subject, tally in report.rows],
                "next": None,
            }
        )


class UsageFile(GivesCsv, UsageView):
    @extend_schema(
        operation_id="usage_csv",
        parameters=[UsageQuerySerializer],
        responses={(200, "text/csv"): OpenApiTypes.STR},
    )
    def get(self, request: Request) -> HttpResponse:
        """The same as `/usage`, for a spreadsheet. The last row is the total."""
        report = self.report()
        response = HttpResponse(CSV_START, content_type=CSV_TYPE)
        name = f"usage-by-{report.by}-{report.first_day}-to-{report.last_day}.csv"
        response["Content-Disposition"] = content_disposition_header(True, name) or "attachment"
        about = ["project", "id"] if report.by == By.RUN else []
        # Always quoted, so that a name stays one cell where the separator is a semicolon.
        sheet = csv.writer(response, quoting=csv.QUOTE_ALL)
        sheet.writerow([report.by, *about, *_figures(report.total), "currency", "from", "to"])
        shared = (settings.CURRENCY, report.first_day, report.last_day)
        for subject, tally in [*report.rows, (Subject(None, "Total"), report.total)]:
            texts = [as_cell(getattr(subject, field) or "") for field in ("name", *about)]
            sheet.writerow([*texts, *_figures(tally).values(), *shared])
        return response


def _figures(tally: Tally) -> dict[str, Any]:
    cost = tally.cost
    return {
        "gpu_hours": str(rounded(tally.gpu_hours)),
        "cpu_hours": str(rounded(tally.cpu_hours)),
        "runs": tally.runs,
        "cost": None if cost is None else str(rounded(cost)),
    }
