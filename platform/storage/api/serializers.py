from typing import Any

from drf_spectacular.types import OpenApiTypes
from rest_framework import serializers

from storage.manifest import FileEntry
from storage.snapshots import MAX_FILES, check_snapshot_size

SHA256_PATTERN = "[0-9a-f]{64}"
BYTES = {(200, "application/octet-stream"): OpenApiTypes.BINARY}


class BlobSerializer(serializers.Serializer):
    sha256 = serializers.RegexField(f"^{SHA256_PATTERN}$")
    size = serializers.IntegerField(min_value=0, max_value=2**62)


class FileSerializer(BlobSerializer):
    path = serializers.CharField(trim_whitespace=False)
    executable = serializers.BooleanField(default=False)

    def to_internal_value(self, data: Any) -> FileEntry:
        return FileEntry(**super().to_internal_value(data))


class ManifestField(serializers.ListSerializer):
    """Counts the files before it reads any, so that a refusal is quick."""

    def to_internal_value(self, data: Any) -> Any:
        if isinstance(data, list):
            check_snapshot_size(len(data))
        return super().to_internal_value(data)


class OfferSerializer(serializers.Serializer):
    files = ManifestField(child=BlobSerializer(), help_text=f"At most {MAX_FILES:,}.")


class MissingSerializer(serializers.Serializer):
    missing = serializers.ListField(child=serializers.CharField(), help_text="The hashes to upload.")
    in_parts = serializers.ListField(
        child=serializers.CharField(),
        required=False,
        help_text="Those of them to send straight to S3, if any.",
    )


class SizeSerializer(serializers.Serializer):
    size = serializers.IntegerField(min_value=0, max_value=2**62)


class PartSerializer(serializers.Serializer):
    number = serializers.IntegerField()
    offset = serializers.IntegerField()
    size = serializers.IntegerField()
    url = serializers.CharField(help_text="PUT the part's bytes here, without a token.")


class UploadProgressSerializer(serializers.Serializer):
    state = serializers.CharField(help_text="sending, verifying or stored.")
    missing_bytes = serializers.IntegerField()
    parts = PartSerializer(many=True, help_text="The first of those that are missing.")
