from django.urls import include, path

from jobstore.pages import job, job_edit, job_import, job_new

pages = [
    path("jobs/new", job_new.new_job, name="job-new"),
    path("jobs/<str:job_id>", job.job_page, name="job"),
    path("jobs/<str:job_id>/edit", job_edit.edit, name="job-edit"),
    path("jobs/<str:job_id>/delete-file", job_edit.delete_file, name="job-delete-file"),
    path("jobs/<str:job_id>/details", job_edit.details, name="job-details"),
    path("jobs/<str:job_id>/delete", job_edit.delete, name="job-delete"),
    path("jobs/<str:job_id>/update", job_import.update_page, name="job-update"),
    path("store/<str:slug>/import", job_import.import_page, name="template-import"),
]

urlpatterns = [path("p/<str:organization>/<str:project>/", include(pages))]
