from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from accounts.access import require_instance_admin
from accounts.api.base import ApiView
from compute.actions.clusters import change_cluster, delete_cluster, register_cluster
from compute.lookups import all_clusters, find_cluster, status_of_cluster
from compute.models import Cluster


class ClusterSerializer(serializers.Serializer):
    name = serializers.CharField()
    kind = serializers.CharField(help_text="local, kubernetes or simulated.")
    region = serializers.CharField()
    storage_class = serializers.CharField(help_text="For workspaces; empty for the cluster's default.")
    in_cluster = serializers.SerializerMethodField()
    created_at = serializers.DateTimeField()

    def get_in_cluster(self, cluster: Cluster) -> bool:
        return cluster.kind == Cluster.Kind.KUBERNETES and not cluster.kubeconfig_ciphertext


class LabelledNodeSerializer(serializers.Serializer):
    name = serializers.CharField()
    labels = serializers.DictField(child=serializers.CharField())


class ClusterDetailSerializer(ClusterSerializer):
    reachable = serializers.BooleanField()
    outage = serializers.CharField(allow_null=True, help_text="Why it is not reachable.")
    nodes = LabelledNodeSerializer(many=True)


class ClusterChangeSerializer(serializers.Serializer):
    region = serializers.CharField(max_length=100, required=False, allow_blank=True)
    storage_class = serializers.CharField(
        required=False, allow_blank=True, help_text="For new workspace claims. It must give ReadWriteMany."
    )
    kubeconfig = serializers.CharField(
        required=False, trim_whitespace=False, help_text="Its text. No reply ever holds it."
    )
    in_cluster = serializers.BooleanField(
        required=False, help_text="Use the service account of the server's own pod instead."
    )


class NewClusterSerializer(ClusterChangeSerializer):
    name = serializers.CharField()


class Clusters(ApiView):
    serializer_class = ClusterSerializer
    ordering = ("name",)

    @extend_schema(summary="List clusters", responses=ClusterSerializer(many=True))
    def get(self, request: Request) -> Response:
        """For instance admins, as is every route of clusters."""
        return self.listing(all_clusters(self.user))

    @extend_schema(
        summary="Register a Kubernetes cluster",
        request=NewClusterSerializer,
        responses={201: ClusterSerializer},
    )
    def post(self, request: Request) -> Response:
        """The cluster must answer, and allow the account all that deploy/rbac.yaml grants."""
        require_instance_admin(self.user)
        return self.reply(register_cluster(**self.body(NewClusterSerializer), actor=self.user), 201)


class ClusterDetail(ApiView):
    serializer_class = ClusterSerializer

    @extend_schema(summary="Show a cluster and its nodes", responses=ClusterDetailSerializer)
    def get(self, request: Request, cluster: str) -> Response:
        found = find_cluster(self.user, cluster)
        status = status_of_cluster(found)
        nodes = [{"name": name, "labels": labels} for name, labels in status.labels.items()]
        seen = {"reachable": status.outage is None, "outage": status.outage, "nodes": nodes}
        return Response({**ClusterSerializer(found).data, **seen})

    @extend_schema(summary="Change a cluster's region or credentials", request=ClusterChangeSerializer)
    def patch(self, request: Request, cluster: str) -> Response:
        found = find_cluster(self.user, cluster)
        change_cluster(found, **self.body(ClusterChangeSerializer), actor=self.user)
        return self.reply(found)

    @extend_schema(summary="Delete a cluster that has no groups")
    def delete(self, request: Request, cluster: str) -> Response:
        delete_cluster(find_cluster(self.user, cluster), actor=self.user)
        return Response(status=204)
