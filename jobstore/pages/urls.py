from django.urls import include, path

from jobstore.pages import publish, reviews, store, template

urlpatterns = [
    path("", include("jobstore.pages.job_urls")),
    path("p/<str:organization>/<str:project>/store", store.store, name="store"),
    path("p/<str:organization>/<str:project>/store/<str:slug>", template.template, name="template"),
    path(
        "p/<str:organization>/<str:project>/store/<str:slug>/withdraw",
        publish.withdraw_page,
        name="template-withdraw",
    ),
    path(
        "p/<str:organization>/<str:project>/jobs/<str:job_id>/publish",
        publish.publish_page,
        name="job-publish",
    ),
    path("reviews", reviews.reviews, name="reviews"),
    path("reviews/<str:review_id>", reviews.review, name="review"),
]
