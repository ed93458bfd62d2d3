from django.urls import path, re_path

from runs.mlflow import views

urlpatterns = [
    re_path("^api/[23]\\.0/mlflow/(?P<path>.+)$", views.call, name="mlflow-call"),
    path("api/2.0/mlflow-artifacts/artifacts", views.artifact_listing, name="mlflow-artifacts"),
    path("api/2.0/mlflow-artifacts/artifacts/<path:path>", views.artifact, name="mlflow-artifact"),
]
