from django.urls import include, path

from compute.pages import (
    clusters,
    environments,
    groups,
    machine,
    nodes,
    prices,
    quotas,
    registries,
    selectors,
    usage,
)

settings = [
    path("compute", groups.groups_page, name="compute-settings"),
    path("compute/groups/<str:group>", groups.group_page, name="group"),
    path("compute/groups/<str:group>/capacity", groups.capacity, name="group-capacity"),
    path("compute/groups/<str:group>/delete", groups.delete, name="group-delete"),
    path("compute/groups/<str:group>/grant", groups.grant, name="group-grant"),
    path("compute/groups/<str:group>/revoke/<str:grantee>", groups.revoke, name="group-revoke"),
    path("compute/groups/<str:group>/kind", prices.set_kind, name="group-kind"),
    path("compute/groups/<str:group>/prices", prices.prices, name="group-prices"),
    path("compute/groups/<str:group>/prices/warnings", prices.warnings, name="group-price-warnings"),
    path("compute/groups/<str:group>/prices/<str:name>/delete", prices.delete, name="instance-type-delete"),
    path("compute/clusters", clusters.clusters, name="clusters"),
    path("compute/clusters/<str:cluster>", clusters.cluster_page, name="cluster"),
    path("compute/clusters/<str:cluster>/status", clusters.status, name="cluster-status"),
    path("compute/clusters/<str:cluster>/nodes", nodes.nodes, name="cluster-nodes"),
    path("compute/clusters/<str:cluster>/nodes/<str:node>", nodes.change, name="node-change"),
    path("compute/clusters/<str:cluster>/matches", selectors.matches, name="cluster-matches"),
    path("compute/clusters/<str:cluster>/new-group", groups.new, name="group-new"),
    path("compute/clusters/<str:cluster>/delete", clusters.delete, name="cluster-delete"),
    path("compute/environments", environments.environments_page, name="environments"),
    path("compute/environments/<str:name>/delete", environments.delete, name="environment-delete"),
    path("compute/machine", machine.machine, name="machine"),
    path("compute/host-folders/<str:folder_id>/remove", machine.remove_folder, name="host-folder-remove"),
    path("quotas", quotas.quotas, name="quotas"),
    path("quotas/<str:group>", quotas.group_quotas, name="group-quotas"),
    path("quotas/<str:group>/warnings", quotas.warnings, name="group-quota-warnings"),
    path("quotas/<str:group>/<str:project_id>/remove", quotas.remove, name="quota-remove"),
    path("registries", registries.registries, name="registries"),
    path("registries/<str:registry>/delete", registries.delete, name="registry-delete"),
    path("usage", usage.usage_page, name="usage"),
]

urlpatterns = [path("p/<str:organization>/<str:project>/settings/", include(settings))]
