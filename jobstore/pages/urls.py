from django.urls import include, path

from jobstore.pages import store, template

urlpatterns = [
    path("", include("jobstore.pages.job_urls")),
    path("p/<str:organization>/<str:project>/store", store.store, name="store"),
    path("p/<str:organization>/<str:project>/store/<str:slug>", template.template, name="template"),
]
