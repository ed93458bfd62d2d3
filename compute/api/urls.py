from django.urls import path

from compute.api import clusters, environments, groups, host_folders, registries, usage

urlpatterns = [
    path("clusters", clusters.Clusters.as_view(), name="api-clusters"),
    path("clusters/<str:cluster>", clusters.ClusterDetail.as_view(), name="api-cluster"),
    path("environments", environments.Environments.as_view(), name="api-environments"),
    path("environments/<str:name>", environments.EnvironmentDetail.as_view(), name="api-environment"),
    path("groups", groups.Groups.as_view(), name="api-groups"),
    path("groups/<str:group>", groups.GroupDetail.as_view(), name="api-group"),
    path("groups/<str:group>/nodes", groups.Nodes.as_view(), name="api-group-nodes"),
    path("groups/<str:group>/gpus", groups.Gpus.as_view(), name="api-group-gpus"),
    path("groups/<str:group>/grants", groups.Grants.as_view(), name="api-grants"),
    path("groups/<str:group>/grants/<str:grantee>", groups.Grant.as_view(), name="api-grant"),
    path("host-folders", host_folders.HostFolders.as_view(), name="api-host-folders"),
    path("host-folders/<str:folder_id>", host_folders.HostFolderDetail.as_view(), name="api-host-folder"),
    path("registries", registries.Registries.as_view(), name="api-registries"),
    path("registries/<str:registry>", registries.RegistryDetail.as_view(), name="api-registry"),
    path("usage", usage.Usage.as_view(), name="api-usage"),
    path("usage.csv", usage.UsageFile.as_view(), name="api-usage-file"),
]
