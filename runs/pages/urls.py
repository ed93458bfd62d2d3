from django.urls import include, path

from runs.pages import launch, runs

urlpatterns = [
    path("p/<str:organization>/<str:project>/store/<str:slug>/launch", launch.launch_page, name="launch"),
    path("p/<str:organization>/<str:project>/runs", runs.runs, name="runs"),
    path("", include("runs.pages.run_urls")),
]
