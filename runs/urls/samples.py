from django.urls import URLPattern, path

from runs.api import pace, samples, system
from runs.pages import run_samples, run_system

api: list[URLPattern] = [
    path("runs/<str:id>/samples", samples.SampleKeys.as_view(), name="api-run-samples"),
    path("runs/<str:id>/samples/steps", samples.SampleSteps.as_view(), name="api-run-sample-steps"),
    path("runs/<str:id>/samples/at", samples.SamplesAtStep.as_view(), name="api-run-samples-at"),
    path("runs/<str:id>/images/<slug:sha256>", samples.OutputImage.as_view(), name="api-run-image"),
    path("runs/<str:id>/system", system.ReplicaSystem.as_view(), name="api-run-system"),
    path("runs/<str:id>/progress", pace.RunProgress.as_view(), name="api-run-progress"),
]
root: list[URLPattern] = [
    path("runs/<str:id>/samples", run_samples.samples, name="run-samples"),
    path("runs/<str:id>/system", run_system.system, name="run-system"),
]
