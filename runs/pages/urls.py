from django.urls import include, path

from runs.pages import compute, jobs, launch, runs, track_record

compute_pages = [
    path("compute", compute.compute_page, name="compute"),
    path("compute/<str:group>", compute.compute_page, name="compute-group"),
    path("compute/<str:group>/summary", compute.summary, name="compute-summary"),
    path("compute/<str:group>/details", compute.details, name="compute-details"),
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
    path("", include("runs.pages.run_urls")),
]
