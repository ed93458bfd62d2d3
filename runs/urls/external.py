from django.urls import URLPattern, path

from runs.api import external

api: list[URLPattern] = [path("external-runs", external.ExternalRuns.as_view(), name="api-external-runs")]
root: list[URLPattern] = []
