from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from accounts.access import find, require_instance_admin
from accounts.api.base import ApiView
from runs.models.outbound import AllowedRange
from runs.outbound.ranges import allow_range, remove_range


class AllowedRangeSerializer(serializers.Serializer):
    id = serializers.CharField(read_only=True)
    network = serializers.CharField(help_text="Such as 10.2.0.0/16, or one address.")
    note = serializers.CharField(default="", allow_blank=True, max_length=200)
    created_at = serializers.DateTimeField(read_only=True)


class AllowedRanges(ApiView):
    serializer_class = AllowedRangeSerializer
    ordering = ("network",)

    @extend_schema(
        summary="List the ranges to which the server may send on a member's word",
        responses=AllowedRangeSerializer(many=True),
    )
    def get(self, request: Request) -> Response:
        require_instance_admin(self.user)
        return self.listing(AllowedRange.objects.all())

    @extend_schema(
        summary="Allow a range", responses={200: AllowedRangeSerializer, 201: AllowedRangeSerializer}
    )
    def post(self, request: Request) -> Response:
        require_instance_admin(self.user)
        allowed, is_new = allow_range(**self.body(AllowedRangeSerializer), actor=self.user)
        return self.reply(allowed, 201 if is_new else 200)


class AllowedRangeDetail(ApiView):
    @extend_schema(summary="Stop allowing a range", responses={204: None})
    def delete(self, request: Request, id: str) -> Response:
        require_instance_admin(self.user)
        remove_range(find(AllowedRange.objects.all(), "range", pk=id), actor=self.user)
        return Response(status=204)
