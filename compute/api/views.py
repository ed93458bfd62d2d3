from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from accounts.access import find, require_instance_admin
from accounts.api.base import ApiView
from compute import actions
from compute.api.serializers import (
    EnvironmentsSerializer,
    GranteeSerializer,
    GrantSerializer,
    GroupSerializer,
    HostFolderSerializer,
)
from compute.environments import environments
from compute.lookups import all_tenants, find_group
from compute.models import HostFolder, ResourceGroup


class Groups(ApiView):
    serializer_class = GroupSerializer
    ordering = ("name",)

    @extend_schema(responses=GroupSerializer(many=True))
    def get(self, request: Request) -> Response:
        """The resource groups that your organization may use; for an instance admin, all."""
        return self.listing(ResourceGroup.objects.visible_to(self.user).select_related("cluster"))


class Grants(ApiView):
    serializer_class = GranteeSerializer
    ordering = ("slug",)

    @extend_schema(responses=GranteeSerializer(many=True))
    def get(self, request: Request, group: str) -> Response:
        """The organizations that may use the group. For instance admins."""
        return self.listing(all_tenants(self.user).filter(resource_groups=find_group(self.user, group)))

    @extend_schema(request=GrantSerializer, responses={201: GranteeSerializer})
    def post(self, request: Request, group: str) -> Response:
        tenants, body = all_tenants(self.user), self.body(GrantSerializer)
        organization = find(tenants, "organization", slug=body["organization"])
        actions.grant_group(
            find_group(self.user, group), organization, actor=self.user, accept_risk=body["accept_risk"]
        )
        return self.reply(organization, status=201)


class Grant(ApiView):
    @extend_schema(responses={204: None})
    def delete(self, request: Request, group: str, grantee: str) -> Response:
        organization = find(all_tenants(self.user), "organization", slug=grantee)
        actions.revoke_group(find_group(self.user, group), organization, actor=self.user)
        return Response(status=204)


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
        return self.reply(
            actions.add_host_folder(self.body(HostFolderSerializer)["path"], actor=self.user), 201
        )


class HostFolderDetail(ApiView):
    @extend_schema(responses={204: None})
    def delete(self, request: Request, folder_id: str) -> Response:
        require_instance_admin(self.user)
        actions.remove_host_folder(
            find(HostFolder.objects.all(), "host folder", pk=folder_id), actor=self.user
        )
        return Response(status=204)


class Environments(ApiView):
    serializer_class = EnvironmentsSerializer
    pagination_class = None

    def get(self, request: Request) -> Response:
        return self.reply({"results": environments().values(), "next": None})
