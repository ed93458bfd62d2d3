from django.urls import URLPattern, path, re_path

from runs.api import external
from runs.mlflow import views as mlflow

api: list[URLPattern] = [path("external-runs", external.ExternalRuns.as_view(), name="api-external-runs")]
root: list[URLPattern] = [
    re_path(r"^api/[23]\.0/mlflow/(?P<path>.+)$", mlflow.call, name="mlflow-call"),
    path("api/2.0/mlflow-artifacts/artifacts", mlflow.artifact_listing, name="mlflow-artifacts"),
    path("api/2.0/mlflow-artifacts/artifacts/<path:path>", mlflow.artifact, name="mlflow-artifact"),
]
