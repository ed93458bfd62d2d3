from django.urls import include, path

from jobstore.api import converting, publishing, reviews, views

urlpatterns = [
    path("", include("jobstore.api.job_urls")),
    path("convert", converting.Convert.as_view(), name="api-convert"),
    path("job-schema", views.JobSchema.as_view(), name="api-job-schema"),
    path("jobs/<str:job_id>/publish", publishing.Publish.as_view(), name="api-job-publish"),
    path(
        "jobs/<str:job_id>/publish/preview",
        publishing.PublishPreview.as_view(),
        name="api-job-publish-preview",
    ),
    path("reviews", reviews.Reviews.as_view(), name="api-reviews"),
    path("reviews/<str:review_id>", reviews.ReviewDetail.as_view(), name="api-review"),
    path("reviews/<str:review_id>/approve", reviews.Approve.as_view(), name="api-review-approve"),
    path("reviews/<str:review_id>/reject", reviews.Reject.as_view(), name="api-review-reject"),
    path(
        "reviews/<str:review_id>/files/<file_path:path>", reviews.ReviewFile.as_view(), name="api-review-file"
    ),
    path("templates/<str:slug>/withdraw", publishing.Withdraw.as_view(), name="api-template-withdraw"),
    path("templates", views.Templates.as_view(), name="api-templates"),
    path("templates/<str:slug>", views.TemplateDetail.as_view(), name="api-template"),
    path(
        "templates/<str:slug>/files/<file_path:path>", views.TemplateFile.as_view(), name="api-template-file"
    ),
]
