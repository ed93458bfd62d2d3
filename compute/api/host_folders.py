from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from accounts.access import find, require_instance_admin
from accounts.api.base import ApiView
from compute.actions.host_folders import add_host_folder, remove_host_folder
from compute.models import HostFolder


class HostFolderSerializer(serializers.ModelSerializer):
    path = serializers.CharField(max_length=1024)

    class Meta:
        model = HostFolder
        fields = ["id", "path", "created_at"]


class HostFolders(ApiView):
    serializer_class = HostFolderSerializer
    ordering = ("path",)

    @extend_schema(responses=HostFolderSerializer(many=True))
    def get(self, request: Request) -> Response:
        """Folders that local runs see, read-only, at the same path. For instance admins."""
        require_instance_admin(self.user)
        return self.listing(HostFolder.objects.all())

    @extend_schema(responses={201: HostFolderSerializer})
    def post(self, request: Request) -> Response:
        require_instance_admin(self.user)
        return self.reply(add_host_folder(self.body(HostFolderSerializer)["path"], actor=self.user), 201)


class HostFolderDetail(ApiView):
    @extend_schema(responses={204: None})
    def delete(self, request: Request, folder_id: str) -> Response:
        require_instance_admin(self.user)
        remove_host_folder(find(HostFolder.objects.all(), "host folder", pk=folder_id), actor=self.user)
        return Response(status=204)
