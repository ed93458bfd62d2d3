from django.urls import path

from compute.api import views

urlpatterns = [
    path("environments", views.Environments.as_view(), name="api-environments"),
    path("groups", views.Groups.as_view(), name="api-groups"),
    path("groups/<str:name>/grants", views.Grants.as_view(), name="api-grants"),
    path("groups/<str:name>/grants/<str:organization>", views.Grant.as_view(), name="api-grant"),
    path("host-folders", views.HostFolders.as_view(), name="api-host-folders"),
    path("host-folders/<str:id>", views.HostFolderDetail.as_view(), name="api-host-folder"),
]
