import json
from typing import Any

from rest_framework import serializers

from accounts.api.base import PROJECT_HELP
from accounts.errors import Refused
from jobstore.api.converting import ConvertSerializer, JobFileField
from jobstore.jobs.archives import LIMITS
from jobstore.jobs.editing import TEXT_LIMIT, spec_text
from jobstore.jobs.importing import MINE, THEIRS, Change
from jobstore.models import JobVersion
from storage.api.serializers import FileSerializer, ManifestField
from storage.manifest import FileEntry


class StrictSerializer(serializers.Serializer):
    def validate(self, body: dict[str, Any]) -> dict[str, Any]:
        if unknown := sorted(self.initial_data.keys() - self.fields.keys()):
            cure = f"It takes {', '.join(self.fields)}."
            raise Refused.because("The request has no such field.", field=unknown[0], cure=cure)
        return body


class OriginSerializer(serializers.Serializer):
    slug = serializers.CharField()
    version = serializers.IntegerField(help_text="The one that the job took last.")
    has_update = serializers.BooleanField()


class JobSerializer(serializers.Serializer):
    """Of a job from `visible_jobs`."""

    id = serializers.CharField()
    project = serializers.CharField(source="project.path")
    name = serializers.CharField()
    description = serializers.CharField()
    tags = serializers.ListField(child=serializers.CharField())
    archived_at = serializers.DateTimeField(allow_null=True)
    version = serializers.IntegerField(help_text="The latest.")
    created_at = serializers.DateTimeField()
    changed_at = serializers.DateTimeField(help_text="When the latest version was made.")
    template = OriginSerializer(source="origin", allow_null=True, help_text="Where it was imported from.")


class NewJobReplySerializer(JobSerializer):
    warnings = serializers.ListField(child=serializers.CharField())


class JobFilterSerializer(serializers.Serializer):
    project = serializers.CharField(required=False, help_text=PROJECT_HELP)
    name = serializers.CharField(required=False, help_text="Exactly. It finds an archived job too.")
    search = serializers.CharField(default="", max_length=200, help_text="In name, description and tags.")
    tag = serializers.CharField(default="", max_length=50)
    archived = serializers.BooleanField(default=False, help_text="The archived jobs instead.")


class NewJobSerializer(ConvertSerializer):
    project = serializers.CharField(required=False, allow_null=True, help_text=PROJECT_HELP)
    name = serializers.CharField(default="", allow_blank=True, help_text="By default the job's own.")
    job = serializers.DictField(required=False, help_text="A spec, with the keys of job.yaml.")
    job_file = JobFileField(required=False)
    files = ManifestField(child=FileSerializer(), required=False, help_text="The code, already uploaded.")

    def validate(self, body: dict[str, Any]) -> dict[str, Any]:
        super().validate(body)
        if ("job" in body) == ("job_file" in body):
            raise Refused.because("Give job or job_file, or send an archive as a form.", field="job")
        return body


class ArchiveSerializer(StrictSerializer):
    project = serializers.CharField(required=False, help_text=PROJECT_HELP)
    archive = serializers.FileField(help_text=f"A zip, tar or tar.gz. At most {LIMITS}.")
    job_path = serializers.CharField(default="", help_text="The job file in it. By default it is looked for.")
    name = serializers.CharField(default="", help_text="By default the job's own.")
    command = serializers.CharField(default=None, help_text="Replaces the job's own, or the job file.")
    variables = serializers.CharField(default="", help_text="NAME=VALUE, one on each line.")
    choice = serializers.CharField(default=None, help_text="Among several jobs in the job file.")


class JobChangeSerializer(StrictSerializer):
    name = serializers.CharField(required=False)
    description = serializers.CharField(required=False, allow_blank=True)
    tags = serializers.ListField(child=serializers.CharField(), required=False)
    archived = serializers.BooleanField(required=False)


class JobVersionSerializer(serializers.Serializer):
    number = serializers.IntegerField()
    created_at = serializers.DateTimeField()
    created_by = serializers.EmailField(source="created_by.email", allow_null=True)


class JobVersionDetailSerializer(JobVersionSerializer):
    spec = serializers.SerializerMethodField(help_text="As in job.yaml.")
    job_file = serializers.SerializerMethodField(help_text="To edit: as YAML, under the job's present name.")
    files = FileSerializer(many=True)

    def get_spec(self, version: JobVersion) -> dict[str, Any]:
        return dict(json.loads(version.spec_json))

    def get_job_file(self, version: JobVersion) -> str:
        return spec_text(version)


class SavedSerializer(serializers.Serializer):
    version = JobVersionDetailSerializer()
    is_new = serializers.BooleanField(help_text="False if the content was unchanged.")
    warnings = serializers.ListField(child=serializers.CharField())


def _base() -> serializers.IntegerField:
    return serializers.IntegerField(default=None, help_text="409 unless this version is still the latest.")


class EditSerializer(StrictSerializer):
    base = _base()
    job = serializers.DictField(required=False, help_text="The whole spec, with the keys of job.yaml.")
    job_file = JobFileField(required=False)
    texts = serializers.DictField(
        child=serializers.CharField(allow_blank=True, allow_null=True, trim_whitespace=False),
        default=dict,
        help_text=f"By path: a file's new text, of at most {TEXT_LIMIT}, or null to delete the file.",
    )
    files = ManifestField(child=FileSerializer(), required=False, help_text="All the code, already uploaded.")

    def validate(self, body: dict[str, Any]) -> dict[str, Any]:
        if "job" in body and "job_file" in body:
            raise Refused.because("Give job or job_file, not both.", field="job_file")
        return super().validate(body)


class ComparisonSerializer(serializers.Serializer):
    old = serializers.IntegerField(default=None, help_text="By default the one before new.")
    new = serializers.IntegerField(default=None, help_text="By default the latest.")


class FileDiffSerializer(serializers.Serializer):
    path = serializers.CharField()
    change = serializers.CharField(help_text="added, removed or changed.")
    lines = serializers.ListField(child=serializers.CharField(), help_text="As in a unified diff.")
    note = serializers.CharField(help_text="What the lines do not show.")


class DiffSerializer(serializers.Serializer):
    spec = serializers.ListField(child=serializers.CharField(), help_text="As in a unified diff.")
    files = FileDiffSerializer(many=True)
    files_left_out = serializers.IntegerField()


def _in_brief(value: FileEntry | str | None) -> str | None:
    return value.sha256 if isinstance(value, FileEntry) else value


class UpdateChangeSerializer(serializers.Serializer):
    id = serializers.CharField(help_text="key:NAME or file:PATH.")
    is_conflict = serializers.BooleanField(help_text="The job changed it too.")
    mine = serializers.SerializerMethodField(help_text="A value as JSON, a file's hash, or null.")
    template = serializers.SerializerMethodField()

    def get_mine(self, change: Change) -> str | None:
        return _in_brief(change.mine)

    def get_template(self, change: Change) -> str | None:
        return _in_brief(change.theirs)


class UpdateSerializer(serializers.Serializer):
    base = serializers.IntegerField(source="latest.number")
    template_version = serializers.IntegerField(source="template.version.number")
    changes = UpdateChangeSerializer(many=True)
    diff = DiffSerializer(help_text="Of the template, since the version that the job took last.")


class TakeUpdateSerializer(StrictSerializer):
    base = _base()
    template_version = serializers.IntegerField(default=None, help_text="409 unless it is still current.")
    choices = serializers.DictField(
        child=serializers.ChoiceField([MINE, THEIRS]),
        default=dict,
        help_text="By a change's id. A conflict needs one; any other change is taken by default.",
    )


class ImportSerializer(StrictSerializer):
    project = serializers.CharField(required=False, allow_null=True, help_text=PROJECT_HELP)
    name = serializers.CharField(default=None, allow_null=True, help_text="By default a free one.")


class FolderSerializer(serializers.Serializer):
    slug = serializers.CharField()
    version = serializers.IntegerField()
    job_file = serializers.CharField(help_text="The text of job.yaml.")
    files = FileSerializer(many=True, help_text="All the others.")
    warnings = serializers.ListField(child=serializers.CharField())
