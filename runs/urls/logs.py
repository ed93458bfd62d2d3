from django.urls import URLPattern, path

from runs.api import log_settings, logs, outbound
from runs.pages import log_settings as settings_page
from runs.pages import outbound as outbound_page

_SETTINGS = "p/<str:organization>/<str:project>/settings/logs"

api: list[URLPattern] = [
    path("runs/<str:id>/logs/search", logs.LogSearch.as_view(), name="api-run-log-search"),
    path("runs/<str:id>/logs/status", logs.LogStatus.as_view(), name="api-run-log-status"),
    path("log-retention/<str:organization>", log_settings.Retention.as_view(), name="api-log-retention"),
    path("log-destinations", log_settings.Destinations.as_view(), name="api-log-destinations"),
    path("log-destinations/<str:name>", log_settings.Destination.as_view(), name="api-log-destination"),
    path(
        "log-destinations/<str:name>/retry",
        log_settings.DestinationRetry.as_view(),
        name="api-log-destination-retry",
    ),
    path("allowed-ranges", outbound.AllowedRanges.as_view(), name="api-allowed-ranges"),
    path("allowed-ranges/<str:id>", outbound.AllowedRangeDetail.as_view(), name="api-allowed-range"),
]
root: list[URLPattern] = [
    path(_SETTINGS, settings_page.log_settings, name="log-settings"),
    path(f"{_SETTINGS}/retention", settings_page.retention, name="log-retention"),
    path(f"{_SETTINGS}/destinations/<str:name>/retry", settings_page.retry, name="log-destination-retry"),
    path(f"{_SETTINGS}/destinations/<str:name>/delete", settings_page.delete, name="log-destination-delete"),
    path("settings/outbound", outbound_page.ranges, name="outbound"),
    path("settings/outbound/<str:id>/remove", outbound_page.remove, name="outbound-remove"),
]
