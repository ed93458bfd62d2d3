from django.urls import include, path

from compute.pages import settings

compute_settings = [
    path("compute", settings.compute_settings, name="compute-settings"),
    path("compute/groups/<str:group>/grant", settings.grant, name="group-grant"),
    path("compute/groups/<str:group>/revoke/<str:grantee>", settings.revoke, name="group-revoke"),
    path("compute/host-folders/<str:folder_id>/remove", settings.remove_folder, name="host-folder-remove"),
]

urlpatterns = [path("p/<str:organization>/<str:project>/settings/", include(compute_settings))]
