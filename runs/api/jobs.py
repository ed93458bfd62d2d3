"""The list of jobs, which is here since it names their last runs."""

import unicodedata

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from jobstore.api.job_serializers import JobFilterSerializer, JobSerializer
from jobstore.api.jobs import NewJob
from jobstore.lookups import visible_jobs
from runs.last_runs import last_runs


class LastRunSerializer(serializers.Serializer):
    id = serializers.CharField()
    number = serializers.IntegerField()
    state = serializers.CharField()
    version = serializers.IntegerField(source="version.number")
    created_at = serializers.DateTimeField()


class ListedJobSerializer(JobSerializer):
    last_run = LastRunSerializer(allow_null=True)


class Jobs(NewJob):
    serializer_class = ListedJobSerializer
    ordering = ("name", "id")

    @extend_schema(
        operation_id="jobs_list", parameters=[JobFilterSerializer], responses=ListedJobSerializer(many=True)
    )
    def get(self, request: Request) -> Response:
        """My Jobs: of one project, or of all that the caller sees."""
        filters, found = self.query(JobFilterSerializer), visible_jobs(self.user)
        if filters.pop("project", None):
            found = found.filter(project=self.queried_project())
        name = unicodedata.normalize("NFC", filters.pop("name", ""))
        jobs = self.paginate_queryset(found.filter(name=name) if name else found.matching(**filters)) or []
        runs = last_runs(jobs)
        for job in jobs:
            vars(job).update(last_run=runs.get(job.pk))
        return self.get_paginated_response(self.get_serializer(jobs, many=True).data)
