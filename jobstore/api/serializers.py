import json
from typing import Any

from django.db.models import TextChoices
from rest_framework import serializers

from jobstore.models import Audience, Category, JobVersion, Tab, Template
from storage.api.serializers import FileSerializer


class OneOf(serializers.ChoiceField):
    """Optional. Its refusal lists the choices."""

    def __init__(self, kind: type[TextChoices], help_text: str | None = None) -> None:
        super().__init__(kind.choices, required=False, help_text=help_text)
        self.error_messages["invalid_choice"] = f'"{{input}}" is not one of {", ".join(kind.values)}.'


class VersionSerializer(serializers.ModelSerializer):
    class Meta:
        model = JobVersion
        fields = ["number", "created_at"]


class TemplateSerializer(serializers.ModelSerializer):
    version = serializers.IntegerField(source="version.number")
    audience = serializers.ChoiceField(Audience.choices, source="audience_kind")
    secrets = serializers.ListField(
        child=serializers.CharField(),
        source="version.spec.secrets",
        help_text="That a launcher's project must have.",
    )

    class Meta:
        model = Template
        fields = [
            "slug",
            "title",
            "summary",
            "tab",
            "category",
            "framework",
            "hardware",
            "publisher",
            "version",
            "audience",
            "secrets",
        ]


class TemplateDetailSerializer(TemplateSerializer):
    spec = serializers.SerializerMethodField(help_text="As in job.yaml.")
    files = FileSerializer(many=True, source="version.files")
    versions = VersionSerializer(many=True)

    class Meta(TemplateSerializer.Meta):
        fields = [*TemplateSerializer.Meta.fields, "description", "spec", "files", "versions"]

    def get_spec(self, template: Template) -> dict[str, Any]:
        return dict(json.loads(template.version.spec_json))


class TemplateFilterSerializer(serializers.Serializer):
    tab = OneOf(Tab)
    category = OneOf(Category)
    search = serializers.CharField(required=False, max_length=200)
    framework = serializers.CharField(required=False, max_length=200)
    hardware = serializers.CharField(
        required=False, max_length=200, help_text="Part of it: cpu, gpu or nodes."
    )
    publisher = serializers.CharField(required=False, max_length=200)
