from django.urls import path

from runs.api import files, holders, jobs, logs, metrics, runs, track_record

urlpatterns = [
    path("groups/<str:group>/holders", holders.Holders.as_view(), name="api-group-holders"),
    path("groups/<str:group>/queue", holders.Queue.as_view(), name="api-group-queue"),
    path("jobs", jobs.Jobs.as_view(), name="api-jobs"),
    path(
        "templates/<str:slug>/track-record",
        track_record.TemplateTrackRecord.as_view(),
        name="api-track-record",
    ),
    path("runs", runs.Runs.as_view(), name="api-runs"),
    path("runs/preview", runs.LaunchPreview.as_view(), name="api-launch-preview"),
    path("runs/<str:id>", runs.RunDetail.as_view(), name="api-run"),
    path("runs/<str:id>/stop", runs.Stop.as_view(), name="api-run-stop"),
    path("runs/<str:id>/front", runs.Front.as_view(), name="api-run-front"),
    path("runs/<str:id>/launch-again", runs.LaunchAgain.as_view(), name="api-run-launch-again"),
    path("runs/<str:id>/events", runs.Events.as_view(), name="api-run-events"),
    path("runs/<str:id>/logs", logs.Logs.as_view(), name="api-run-logs"),
    path("runs/<str:id>/logs.txt", logs.LogFile.as_view(), name="api-run-log-file"),
    path("runs/<str:id>/metrics", metrics.Metrics.as_view(), name="api-run-metrics"),
    path("runs/<str:id>/metrics/series", metrics.MetricSeries.as_view(), name="api-run-series"),
    path("runs/<str:id>/metrics/histogram", metrics.MetricHistogram.as_view(), name="api-run-histogram"),
    path("runs/<str:id>/metrics.csv", metrics.MetricFile.as_view(), name="api-run-metric-file"),
    path("metrics/series", metrics.ManySeries.as_view(), name="api-series"),
    path("runs/<str:id>/outputs", files.Outputs.as_view(), name="api-run-outputs"),
    path("runs/<str:id>/outputs.tar", files.OutputArchive.as_view(), name="api-run-output-archive"),
    path("runs/<str:id>/outputs/<file_path:path>", files.Output.as_view(), name="api-run-output"),
    path("runs/<str:id>/code", files.Code.as_view(), name="api-run-code"),
    path("runs/<str:id>/code/<file_path:path>", files.CodeFile.as_view(), name="api-run-code-file"),
]
