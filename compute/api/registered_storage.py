from typing import Any

from django.urls import path
from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from accounts.access import require_instance_admin
from accounts.api.base import PROJECT_PARAMETER, ApiView
from compute.actions.registered_storage import (
    grant_storage,
    register_storage,
    remove_storage,
    revoke_storage,
    set_cache,
)
from compute.caches import cache_of
from compute.lookups import find_cluster
from compute.models import RegisteredStorage
from compute.registered_storage import all_storage, find_grantee, find_storage, granted_to, setup_of


class VolumeSerializer(serializers.Serializer):
    name = serializers.CharField(source="storage.name")
    description = serializers.CharField(source="storage.description")
    cluster = serializers.CharField(source="storage.cluster.name")
    kind = serializers.CharField(source="storage.kind")
    writable = serializers.BooleanField()


class StorageGrantSerializer(serializers.Serializer):
    project = serializers.CharField(source="project.path", read_only=True)
    writable = serializers.BooleanField(default=False)


class StorageSetupSerializer(serializers.Serializer):
    instructions = serializers.CharField()
    manifest = serializers.CharField(help_text="For kubectl apply; may be empty.")


class RegisteredStorageSerializer(serializers.Serializer):
    name = serializers.CharField()
    description = serializers.CharField(default="", allow_blank=True, max_length=500)
    cluster = serializers.CharField(source="cluster.name")
    kind = serializers.RegexField(
        f"^({'|'.join(RegisteredStorage.Kind.values)})$",
        error_messages={"invalid": "Choose pvc, nfs or host."},
    )
    source = serializers.CharField(max_length=1000, help_text="A claim's name, SERVER:/PATH, or a folder.")  # type: ignore[assignment]
    grants = StorageGrantSerializer(many=True, read_only=True)
    setup = serializers.SerializerMethodField(help_text="What the cluster's admin must do.")

    @extend_schema_field(StorageSetupSerializer(allow_null=True))
    def get_setup(self, storage: RegisteredStorage) -> Any:
        setup = setup_of(storage)
        return setup and StorageSetupSerializer(setup).data


class NodeCacheSerializer(serializers.Serializer):
    size = serializers.IntegerField(required=False, help_text="In bytes, for each organization on each node.")
    storage_class = serializers.CharField(
        required=False, allow_blank=True, help_text="Without one, Kubernetes nodes keep nothing."
    )


class Volumes(ApiView):
    serializer_class = VolumeSerializer
    ordering = ("id",)

    @extend_schema(parameters=[PROJECT_PARAMETER], responses=VolumeSerializer(many=True))
    def get(self, request: Request) -> Response:
        """The registered storage that a project may mount."""
        return self.listing(granted_to(self.queried_project()))


class StorageView(ApiView):
    serializer_class = RegisteredStorageSerializer
    ordering = ("name",)


class StorageList(StorageView):
    @extend_schema(operation_id="registered_storage_list", responses=RegisteredStorageSerializer(many=True))
    def get(self, request: Request) -> Response:
        """For instance admins."""
        return self.listing(all_storage(self.user))

    @extend_schema(responses={201: RegisteredStorageSerializer})
    def post(self, request: Request) -> Response:
        require_instance_admin(self.user)
        body = self.body(RegisteredStorageSerializer)
        cluster = find_cluster(self.user, body.pop("cluster")["name"])
        return self.reply(register_storage(**body, cluster=cluster, actor=self.user), 201)


class StorageDetail(StorageView):
    def get(self, request: Request, storage: str) -> Response:
        return self.reply(find_storage(self.user, storage))

    @extend_schema(responses={204: None})
    def delete(self, request: Request, storage: str) -> Response:
        """Its files stay where they are."""
        remove_storage(find_storage(self.user, storage), actor=self.user)
        return Response(status=204)


class StorageGrantDetail(StorageView):
    @extend_schema(request=StorageGrantSerializer)
    def put(self, request: Request, storage: str, grantee: str, slug: str) -> Response:
        found, project = find_storage(self.user, storage), find_grantee(self.user, f"{grantee}/{slug}")
        grant_storage(found, project, **self.body(StorageGrantSerializer), actor=self.user)
        return self.reply(find_storage(self.user, storage))

    @extend_schema(responses={204: None})
    def delete(self, request: Request, storage: str, grantee: str, slug: str) -> Response:
        found, project = find_storage(self.user, storage), find_grantee(self.user, f"{grantee}/{slug}")
        revoke_storage(found, project, actor=self.user)
        return Response(status=204)


class NodeCache(ApiView):
    serializer_class = NodeCacheSerializer

    def get(self, request: Request, cluster: str) -> Response:
        """What the cluster's nodes keep of the datasets and models that they have staged."""
        return self.reply(cache_of(find_cluster(self.user, cluster)))

    def patch(self, request: Request, cluster: str) -> Response:
        found = find_cluster(self.user, cluster)
        cache, body = cache_of(found), self.body(NodeCacheSerializer)
        set_cache(
            found,
            body.get("size", cache.size),
            body.get("storage_class", cache.storage_class),
            actor=self.user,
        )
        return self.reply(cache_of(found))


urlpatterns = [
    path("volumes", Volumes.as_view(), name="api-volumes"),
    path("registered-storage", StorageList.as_view(), name="api-registered-storage-list"),
    path("registered-storage/<str:storage>", StorageDetail.as_view(), name="api-registered-storage"),
    path(
        "registered-storage/<str:storage>/grants/<str:grantee>/<str:slug>",
        StorageGrantDetail.as_view(),
        name="api-registered-storage-grant",
    ),
    path("clusters/<str:cluster>/cache", NodeCache.as_view(), name="api-cluster-cache"),
]
