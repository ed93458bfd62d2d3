from django.urls import URLPattern, path

from runs.api import layouts

api: list[URLPattern] = [path("runs/<str:id>/layout", layouts.RunLayout.as_view(), name="api-run-layout")]
root: list[URLPattern] = []
