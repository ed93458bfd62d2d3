import re
from typing import Any

from drf_spectacular.types import OpenApiTypes
from rest_framework import serializers

from storage.manifest import FileEntry
from storage.snapshots import MAX_FILES, check_snapshot_size

SHA256_PATTERN = "[0-9a-f]{64}"
_SHA256 = re.compile(SHA256_PATTERN)
BYTES = {(200, "application/octet-stream"): OpenApiTypes.BINARY}


def _is_plain_blob(data: Any) -> bool:
    """Then the fields need not run, which take ten times as long. They still word every refusal."""
    if type(data) is not dict:
        return False
    sha256, size = data.get("sha256"), data.get("size")
    return (
        type(size) is int and 0 <= size <= 2**62 and type(sha256) is str and bool(_SHA256.fullmatch(sha256))
    )


class BlobSerializer(serializers.Serializer):
    sha256 = serializers.RegexField(f"^{SHA256_PATTERN}$")
    size = serializers.IntegerField(min_value=0, max_value=2**62)

    def to_internal_value(self, data: Any) -> Any:
        if _is_plain_blob(data):
            return {"sha256": data["sha256"], "size": data["size"]}
        return super().to_internal_value(data)


class FileSerializer(BlobSerializer):
    path = serializers.CharField(trim_whitespace=False)
    executable = serializers.BooleanField(default=False)

    def to_internal_value(self, data: Any) -> FileEntry:
        if _is_plain_blob(data):
            path, executable = data.get("path"), data.get("executable", False)
            if type(path) is str and path and "\0" not in path and type(executable) is bool:
                return FileEntry(path, data["sha256"], data["size"], executable)
        return FileEntry(**serializers.Serializer.to_internal_value(self, data))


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


class PieceSerializer(SizeSerializer):
    offset = serializers.IntegerField(min_value=0, help_text="As the last answer gave it.")


class NextPieceSerializer(serializers.Serializer):
    state = serializers.CharField(help_text="sending, verifying (wait, and ask again) or stored.")
    offset = serializers.IntegerField(help_text="Where the next piece begins.")
    length = serializers.IntegerField(help_text="How many bytes it has.")
