from django.urls import path

from jobstore.pages import store, template

urlpatterns = [
    path("p/<str:organization>/<str:project>/store", store.store, name="store"),
    path("p/<str:organization>/<str:project>/store/<str:slug>", template.template, name="template"),
]
