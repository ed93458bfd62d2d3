"""Reading a job file without launching it."""

from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from accounts.api.base import ApiView
from accounts.errors import Refused
from jobstore.inline_secrets import without_secrets
from jobstore.spec import MAX_FILE_BYTES, JobSpec, Supplied, format_bytes, read_job_file
from jobstore.spec.job import NO_COMMAND

MAX_VARIABLES = 200
MAX_CODE_FILES = 8


class JobFileField(serializers.CharField):
    def __init__(self, **options: Any) -> None:
        super().__init__(allow_blank=True, trim_whitespace=False, help_text="A job file's text.", **options)
        self.validators = []  # the reader can tell why there is a NUL


def _texts(max_length: int, help_text: str) -> serializers.DictField:
    text = serializers.CharField(allow_blank=True, trim_whitespace=False, max_length=max_length)
    return serializers.DictField(child=text, default=dict, help_text=help_text)


class ConvertSerializer(serializers.Serializer):
    job_file = JobFileField()
    filename = serializers.CharField(default="job.yaml", max_length=1024, help_text="For messages.")
    command = serializers.CharField(default=None, allow_null=True, help_text="Replaces the job's own.")
    variables = _texts(32_768, "Values for the file's placeholders and $VARIABLES, by name.")
    choice = serializers.CharField(
        default=None, allow_null=True, help_text="Among several jobs in the file: a name, or a number from 1."
    )
    code_files = _texts(MAX_FILE_BYTES, "Texts from beside an OICM+ file, by name. They are not stored.")

    def validate(self, body: dict[str, Any]) -> dict[str, Any]:
        if unknown := sorted(self.initial_data.keys() - self.fields.keys()):
            cure = f"It takes {', '.join(self.fields)}."
            raise Refused.because("The request has no such field.", field=unknown[0], cure=cure)
        for field, limit in (("variables", MAX_VARIABLES), ("code_files", MAX_CODE_FILES)):
            if len(body[field]) > limit:
                raise Refused.because(f"Give at most {limit}.", field=field)
        return body


def supplied_in(body: dict[str, Any]) -> Supplied:
    return Supplied(body["command"], body["variables"], body["choice"], body["code_files"])


class ConversionSerializer(serializers.Serializer):
    format = serializers.CharField()
    warnings = serializers.ListField(child=serializers.CharField())
    spec = serializers.DictField(help_text="The keys of job.yaml, with every role spelt out.")
    yaml = serializers.CharField(help_text="An equal job.yaml.")
    blanked = serializers.CharField(
        allow_null=True, help_text="If the file holds a secret, a copy without it, to upload with the code."
    )


class Convert(ApiView):
    serializer_class = ConversionSerializer

    @extend_schema(request=ConvertSerializer)
    def post(self, request: Request) -> Response:
        """A job file of any platform as Runyard reads it. Nothing is stored, and nothing need exist yet."""
        body = self.body(ConvertSerializer)
        text, supplied = body["job_file"], supplied_in(body)
        file = read_job_file(text, body["filename"], supplied)
        blanked = without_secrets(text, file, supplied)
        return self.reply(
            {
                "format": file.format,
                "warnings": file.warnings,
                "spec": _spelt_out(file.spec),
                "yaml": file.spec.to_yaml(),
                "blanked": None if blanked == text else blanked,
            }
        )


def _spelt_out(spec: JobSpec) -> dict[str, object]:
    roles = {
        name: {
            "replicas": role.replicas,
            "command": None if role.command == NO_COMMAND else role.command,
            "image": spec.image,
            "resources": {"gpus": 0, "gpu_type": None, "cpus": 0, "memory": format_bytes(0)}
            | role.resources.to_data(),
            "group": role.group,
        }
        for name, role in spec.resolved_roles().items()
    }
    rest = {
        key: value for key, value in spec.to_data().items() if key not in ("nodes", "command", "resources")
    }
    return rest | {"code": spec.code, "roles": roles}
