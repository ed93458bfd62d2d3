from django.urls import path

from runs.pages import run, run_logs, run_metrics, run_samples, run_system, run_upkeep

urlpatterns = [
    path("runs/<str:id>", run_metrics.metrics, name="run"),
    path("runs/<str:id>/logs", run_logs.logs, name="run-logs"),
    path("runs/<str:id>/events", run.events, name="run-events"),
    path("runs/<str:id>/outputs", run.outputs, name="run-outputs"),
    path("runs/<str:id>/configuration", run.configuration, name="run-configuration"),
    path("runs/<str:id>/edit", run_upkeep.edit, name="run-edit"),
    path("runs/<str:id>/delete", run_upkeep.delete, name="run-delete"),
    path("runs/<str:id>/stop", run.stop, name="run-stop"),
    path("runs/<str:id>/front", run.front, name="run-front"),
    path("runs/<str:id>/launch-again", run.again, name="run-launch-again"),
    path("runs/<str:id>/samples", run_samples.samples, name="run-samples"),
    path("runs/<str:id>/system", run_system.system, name="run-system"),
]
