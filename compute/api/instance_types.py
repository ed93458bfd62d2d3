from django.conf import settings
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from accounts.access import require_instance_admin
from accounts.api.base import ApiView
from compute.actions.instance_types import delete_instance_type, set_instance_type
from compute.api.fields import Number, Thousandths
from compute.lookups import find_group, find_instance_type, instance_types_of
from compute.models import InstanceType
from compute.promises import instance_type_warnings


class InstanceTypeBodySerializer(serializers.Serializer):
    gpus = Thousandths(required=False, help_text="A whole number, or a share of one GPU from 0.01.")
    gpu_type = serializers.CharField(required=False, allow_blank=True)
    cpus = Thousandths(required=False)
    memory = Number(required=False, help_text="In bytes.")
    price_per_hour = serializers.CharField(help_text='For one replica, to 4 decimals at most: "2.50".')


class InstanceTypeSerializer(InstanceTypeBodySerializer):
    name = serializers.CharField()
    currency = serializers.SerializerMethodField()

    def get_currency(self, instance_type: InstanceType) -> str:
        return str(settings.CURRENCY)


class SavedInstanceTypeSerializer(InstanceTypeSerializer):
    warnings = serializers.ListField(child=serializers.CharField(), help_text="If no node could hold it.")


class InstanceTypes(ApiView):
    serializer_class = InstanceTypeSerializer
    ordering = ("price_per_hour", "name")

    @extend_schema(summary="List a group's instance types", responses=InstanceTypeSerializer(many=True))
    def get(self, request: Request, group: str) -> Response:
        return self.listing(instance_types_of(find_group(self.user, group)))


class InstanceTypeDetail(ApiView):
    @extend_schema(
        summary="Create or replace an instance type",
        request=InstanceTypeBodySerializer,
        responses={200: SavedInstanceTypeSerializer, 201: SavedInstanceTypeSerializer},
    )
    def put(self, request: Request, group: str, name: str) -> Response:
        """Runs keep the price of their launch. For instance admins."""
        found = find_group(self.user, group)
        require_instance_admin(self.user)
        saved, is_new = set_instance_type(
            found, name, **self.body(InstanceTypeBodySerializer), actor=self.user
        )
        reply = {**InstanceTypeSerializer(saved).data, "warnings": instance_type_warnings(found, [saved])}
        return Response(reply, status=201 if is_new else 200)

    @extend_schema(summary="Delete an instance type", responses={204: None})
    def delete(self, request: Request, group: str, name: str) -> Response:
        delete_instance_type(find_instance_type(find_group(self.user, group), name), actor=self.user)
        return Response(status=204)
