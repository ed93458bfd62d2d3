from django.urls import path

from compute.api import (
    clusters,
    environments,
    groups,
    host_folders,
    instance_types,
    nodes,
    project_environments,
    quotas,
    registered_storage,
    registries,
    usage,
)

urlpatterns = [
    path("clusters", clusters.Clusters.as_view(), name="api-clusters"),
    path("clusters/<str:cluster>", clusters.ClusterDetail.as_view(), name="api-cluster"),
    path("clusters/<str:cluster>/nodes", nodes.ClusterNodes.as_view(), name="api-cluster-nodes"),
    path(
        "clusters/<str:cluster>/nodes/<str:node>", nodes.ClusterNodeDetail.as_view(), name="api-cluster-node"
    ),
    path("environments", environments.Environments.as_view(), name="api-environments"),
    path("environments/<str:name>", environments.EnvironmentDetail.as_view(), name="api-environment"),
    path("groups", groups.Groups.as_view(), name="api-groups"),
    path("groups/<str:group>", groups.GroupDetail.as_view(), name="api-group"),
    path("groups/<str:group>/nodes", groups.Nodes.as_view(), name="api-group-nodes"),
    path("groups/<str:group>/gpus", groups.Gpus.as_view(), name="api-group-gpus"),
    path("groups/<str:group>/grants", groups.Grants.as_view(), name="api-grants"),
    path("groups/<str:group>/grants/<str:grantee>", groups.Grant.as_view(), name="api-grant"),
    path(
        "groups/<str:group>/instance-types", instance_types.InstanceTypes.as_view(), name="api-instance-types"
    ),
    path(
        "groups/<str:group>/instance-types/<str:name>",
        instance_types.InstanceTypeDetail.as_view(),
        name="api-instance-type",
    ),
    path("groups/<str:group>/quotas", quotas.Quotas.as_view(), name="api-quotas"),
    path(
        "groups/<str:group>/quotas/<str:organization>/<str:project>",
        quotas.QuotaDetail.as_view(),
        name="api-quota",
    ),
    path("host-folders", host_folders.HostFolders.as_view(), name="api-host-folders"),
    path("host-folders/<str:folder_id>", host_folders.HostFolderDetail.as_view(), name="api-host-folder"),
    path(
        "project-environments",
        project_environments.ProjectEnvironments.as_view(),
        name="api-project-environments",
    ),
    path(
        "project-environments/<str:name>",
        project_environments.ProjectEnvironmentDetail.as_view(),
        name="api-project-environment",
    ),
    *registered_storage.urlpatterns,
    path("registries", registries.Registries.as_view(), name="api-registries"),
    path("registries/<str:registry>", registries.RegistryDetail.as_view(), name="api-registry"),
    path("usage", usage.Usage.as_view(), name="api-usage"),
    path("usage.csv", usage.UsageFile.as_view(), name="api-usage-file"),
]
