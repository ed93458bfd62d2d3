from django.urls import include, path

from jobstore.api import converting, views

urlpatterns = [
    path("", include("jobstore.api.job_urls")),
    path("convert", converting.Convert.as_view(), name="api-convert"),
    path("job-schema", views.JobSchema.as_view(), name="api-job-schema"),
    path("templates", views.Templates.as_view(), name="api-templates"),
    path("templates/<str:slug>", views.TemplateDetail.as_view(), name="api-template"),
    path(
        "templates/<str:slug>/files/<file_path:path>", views.TemplateFile.as_view(), name="api-template-file"
    ),
]
