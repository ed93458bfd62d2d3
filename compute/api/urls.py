from django.urls import path

from compute.api import views

urlpatterns = [
    path("environments", views.Environments.as_view(), name="api-environments"),
    path("groups", views.Groups.as_view(), name="api-groups"),
    path("groups/<str:group>/grants", views.Grants.as_view(), name="api-grants"),
    path("groups/<str:group>/grants/<str:grantee>", views.Grant.as_view(), name="api-grant"),
    path("host-folders", views.HostFolders.as_view(), name="api-host-folders"),
    path("host-folders/<str:folder_id>", views.HostFolderDetail.as_view(), name="api-host-folder"),
]
