"""A replica's system series, and what it reserved."""

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from accounts.api.base import ApiView
from runs.lookups import find_run
from runs.system import system_of


class SystemReplicaQuerySerializer(serializers.Serializer):
    replica = serializers.CharField(required=False, help_text="Such as worker-0. By default the first.")


class ReservedSerializer(serializers.Serializer):
    cpus = serializers.FloatField(help_text="Cores. Zero, here and below, where none were reserved.")
    memory = serializers.IntegerField(help_text="Bytes.")
    gpus = serializers.FloatField()
    gpu_type = serializers.CharField(allow_null=True)


class ReplicaSystemSerializer(serializers.Serializer):
    replica = serializers.CharField()
    node = serializers.CharField(allow_null=True)
    reserved = ReservedSerializer(allow_null=True, help_text="Null for a run that Runyard did not launch.")
    shares_network = serializers.BooleanField(help_text="Its network readings are the whole machine's.")
    keys = serializers.ListField(
        child=serializers.CharField(), help_text="For the metrics routes, with system=true."
    )
    peaks = serializers.DictField(child=serializers.FloatField(), help_text="Of cpu and memory.")


class ReplicaSystem(ApiView):
    serializer_class = ReplicaSystemSerializer
    pagination_class = None

    @extend_schema(parameters=[SystemReplicaQuerySerializer])
    def get(self, request: Request, id: str) -> Response:
        """Which system series one replica has, and its peaks beside what it reserved."""
        return self.reply(system_of(find_run(self.user, id), **self.query(SystemReplicaQuerySerializer)))
