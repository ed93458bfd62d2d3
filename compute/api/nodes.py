from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from accounts.api.base import ApiView
from compute.actions.nodes import change_node
from compute.lookups import find_cluster
from compute.roster import labels_of, roster_of


class NodeFlagSerializer(serializers.Serializer):
    failures = serializers.IntegerField(help_text="In a row.")
    last_failure = serializers.CharField()
    failed_at = serializers.DateTimeField()


class ClusterNodeSerializer(serializers.Serializer):
    name = serializers.CharField()
    present = serializers.BooleanField(help_text="False if it is assigned or drained, and has left.")
    group = serializers.CharField(source="group.name", allow_null=True)
    because = serializers.CharField(allow_null=True, help_text="autoscaled, assigned or selected.")
    assigned_to = serializers.CharField(source="assigned_to.name", allow_null=True)
    drained = serializers.BooleanField()
    state = serializers.CharField(help_text="open, draining or drained.")
    runs = serializers.IntegerField(help_text="That Runyard has placed on it.")
    flag = NodeFlagSerializer(allow_null=True, help_text="Set while it keeps failing runs.")


class ClusterNodesSerializer(serializers.Serializer):
    results = ClusterNodeSerializer(many=True)
    next = serializers.URLField(allow_null=True)


class NodeChangeSerializer(serializers.Serializer):
    assigned_to = serializers.CharField(
        required=False, allow_null=True, help_text="A group's name. Null leaves it to the selectors."
    )
    drained = serializers.BooleanField(required=False, help_text="No new run starts on it.")
    clear_flag = serializers.BooleanField(required=False, help_text="Forget its failures, as after a repair.")


class ClusterNodes(ApiView):
    pagination_class = None

    @extend_schema(summary="List a cluster's nodes with their groups", responses=ClusterNodesSerializer)
    def get(self, request: Request, cluster: str) -> Response:
        """503 while the cluster cannot be reached."""
        found = find_cluster(self.user, cluster)
        nodes = roster_of(found, labels_of(found))
        return Response(ClusterNodesSerializer({"results": nodes, "next": None}).data)


class ClusterNodeDetail(ApiView):
    serializer_class = ClusterNodeSerializer

    @extend_schema(summary="Assign or drain a node, or clear its flag", request=NodeChangeSerializer)
    def patch(self, request: Request, cluster: str, node: str) -> Response:
        """What runs on it goes on."""
        found = find_cluster(self.user, cluster)
        return self.reply(change_node(found, node, **self.body(NodeChangeSerializer), actor=self.user))
