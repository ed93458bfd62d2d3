from django.urls import include, path

api = [
    path("", include("accounts.api.urls")),
    path("", include("storage.api.urls")),
    path("", include("compute.api.urls")),
    path("", include("jobstore.api.urls")),
    path("", include("runs.api.urls")),
]

urlpatterns = [
    path("api/v1/", include(api)),
    path("", include("accounts.pages.urls")),
    path("", include("compute.pages.urls")),
    path("", include("jobstore.pages.urls")),
    path("", include("runs.pages.urls")),
]
