from django.urls import path

from jobstore.api import jobs

urlpatterns = [
    path("jobs/<str:job_id>", jobs.JobDetail.as_view(), name="api-job"),
    path("jobs/<str:job_id>/diff", jobs.JobDiff.as_view(), name="api-job-diff"),
    path("jobs/<str:job_id>/update", jobs.JobUpdate.as_view(), name="api-job-update"),
    path("jobs/<str:job_id>/versions", jobs.Versions.as_view(), name="api-job-versions"),
    path("jobs/<str:job_id>/versions/<int:number>", jobs.VersionDetail.as_view(), name="api-job-version"),
    path(
        "jobs/<str:job_id>/versions/<int:number>/files/<file_path:path>",
        jobs.VersionFile.as_view(),
        name="api-job-file",
    ),
    path("templates/<str:slug>/import", jobs.TemplateImport.as_view(), name="api-template-import"),
    path("templates/<str:slug>/folder", jobs.TemplateFolder.as_view(), name="api-template-folder"),
]
