from rest_framework import serializers

from accounts.models import Organization
from compute.actions import LOCAL_WARNING
from compute.models import HostFolder, ResourceGroup


class GroupSerializer(serializers.ModelSerializer):
    cluster = serializers.CharField(source="cluster.name")
    node_selector = serializers.DictField(child=serializers.CharField())

    class Meta:
        model = ResourceGroup
        fields = ["name", "cluster", "node_selector", "created_at"]


class GranteeSerializer(serializers.ModelSerializer):
    class Meta:
        model = Organization
        fields = ["slug", "name"]


class GrantSerializer(serializers.Serializer):
    organization = serializers.CharField(help_text="Its slug.")
    accept_risk = serializers.BooleanField(default=False, help_text=LOCAL_WARNING)


class HostFolderSerializer(serializers.ModelSerializer):
    path = serializers.CharField(max_length=1024)

    class Meta:
        model = HostFolder
        fields = ["id", "path", "created_at"]


class EnvironmentSerializer(serializers.Serializer):
    name = serializers.CharField()
    requirements = serializers.ListField(child=serializers.CharField())


class EnvironmentsSerializer(serializers.Serializer):
    results = EnvironmentSerializer(many=True)
    next = serializers.URLField(allow_null=True)
