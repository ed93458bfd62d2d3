from django.urls import include, path

from runs.pages import (
    compare,
    compute,
    jobs,
    launch,
    log_settings,
    notifications,
    outbound,
    runs,
    track_record,
)

compute_pages = [
    path("compute", compute.compute_page, name="compute"),
    path("compute/<str:group>", compute.compute_page, name="compute-group"),
    path("compute/<str:group>/summary", compute.summary, name="compute-summary"),
    path("compute/<str:group>/details", compute.details, name="compute-details"),
]

log_settings_pages = [
    path("logs", log_settings.log_settings, name="log-settings"),
    path("logs/retention", log_settings.retention, name="log-retention"),
    path("logs/destinations/<str:name>/retry", log_settings.retry, name="log-destination-retry"),
    path("logs/destinations/<str:name>/delete", log_settings.delete, name="log-destination-delete"),
]

notification_pages = [
    path("notifications", notifications.notifications, name="notifications"),
    path("notifications/email", notifications.choose_mail, name="mail-choice"),
    path("notifications/email/test", notifications.send_test_mail, name="mail-test"),
    path("notifications/webhooks/<str:name>/secret", notifications.replace_secret, name="webhook-secret"),
    path("notifications/webhooks/<str:name>/test", notifications.send_test, name="webhook-test"),
    path("notifications/webhooks/<str:name>/delete", notifications.delete, name="webhook-delete"),
]

urlpatterns = [
    path("p/<str:organization>/<str:project>/track-records", track_record.of_cards, name="track-records"),
    path(
        "p/<str:organization>/<str:project>/store/<str:slug>/track-record",
        track_record.of_template,
        name="track-record",
    ),
    path("p/<str:organization>/<str:project>/store/<str:slug>/launch", launch.launch_template, name="launch"),
    path("p/<str:organization>/<str:project>/jobs", jobs.jobs, name="jobs"),
    path("p/<str:organization>/<str:project>/jobs/<str:job_id>/launch", launch.launch_job, name="job-launch"),
    path("p/<str:organization>/<str:project>/runs", runs.runs, name="runs"),
    path("p/<str:organization>/<str:project>/", include(compute_pages)),
    path("p/<str:organization>/<str:project>/compare", compare.compare, name="compare"),
    path("p/<str:organization>/<str:project>/settings/", include(log_settings_pages)),
    path("p/<str:organization>/<str:project>/settings/", include(notification_pages)),
    path("settings/outbound", outbound.ranges, name="outbound"),
    path("settings/outbound/<str:id>/remove", outbound.remove, name="outbound-remove"),
    path("", include("runs.pages.run_urls")),
]
