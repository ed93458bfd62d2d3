from typing import Any

from django.conf import settings
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from accounts.access import require_role
from accounts.api.base import ApiView
from accounts.errors import NotFound, Refused
from accounts.models import Role
from accounts.pages.scope import project_url
from jobstore.api.reviews import DecisionSerializer
from jobstore.api.serializers import OneOf, TemplateSerializer
from jobstore.lookups import find_job_by_id, find_template, find_version
from jobstore.models import Audience, Category
from jobstore.publishing.actions import Publication, publish, withdraw
from jobstore.publishing.listing import MAX_DESCRIPTION, MAX_TITLE
from jobstore.publishing.proposal import Proposal, last_review, propose, template_of
from storage.api.serializers import FileSerializer


class PublishSerializer(serializers.Serializer):
    version = serializers.IntegerField(required=False, allow_null=True, help_text="By default, the latest.")
    audience = OneOf(Audience, help_text="By default the template's, and at first the organization.")
    title = serializers.CharField(required=False, allow_blank=True, max_length=MAX_TITLE)
    category = OneOf(Category)
    description = serializers.CharField(
        required=False, allow_blank=True, max_length=MAX_DESCRIPTION, help_text="Markdown."
    )

    def validate(self, body: dict[str, Any]) -> dict[str, Any]:
        if unknown := sorted(self.initial_data.keys() - {"project", *self.fields}):
            cure = f"It takes {', '.join(self.fields)}."
            raise Refused.because("Publishing has no such field.", field=unknown[0], cure=cure)
        return body


class PublicationSerializer(TemplateSerializer):
    """A template as its publisher sees it."""

    review = DecisionSerializer(allow_null=True, help_text="The latest request for the whole installation.")
    changed = serializers.BooleanField()
    warnings = serializers.ListField(child=serializers.CharField())
    url = serializers.CharField(help_text="The template's page.")

    class Meta(TemplateSerializer.Meta):
        fields = [*TemplateSerializer.Meta.fields, "withdrawn_at", "review", "changed", "warnings", "url"]


class ListingPreviewSerializer(serializers.Serializer):
    audience = serializers.ChoiceField(Audience.choices)
    title = serializers.CharField()
    summary = serializers.CharField()
    description = serializers.CharField()
    publisher = serializers.CharField()
    tab = serializers.CharField()
    category = serializers.CharField()
    framework = serializers.CharField()
    hardware = serializers.CharField()
    secrets = serializers.ListField(child=serializers.CharField())
    spec = serializers.DictField()
    files = FileSerializer(many=True)
    warnings = serializers.ListField(child=serializers.CharField())


def _proposal(view: ApiView, job_id: str) -> Proposal:
    job = find_job_by_id(view.user, job_id)
    require_role(view.user, job.project, Role.MEMBER)
    body = view.body(PublishSerializer)
    return propose(find_version(job, body.pop("version", None)), actor=view.user, **body)


class Publish(ApiView):
    serializer_class = PublicationSerializer

    def get(self, request: Request, job_id: str) -> Response:
        """The job's template, and how its review went."""
        template = template_of(find_job_by_id(self.user, job_id))
        if template is None:
            raise NotFound.because("The job has not been published.")
        return self._reply(Publication(template, last_review(template)))

    @extend_schema(request=PublishSerializer)
    def post(self, request: Request, job_id: str) -> Response:
        """List a version in the Job Store. For the whole installation, an instance admin reviews it first."""
        return self._reply(publish(_proposal(self, job_id), actor=self.user))

    def _reply(self, publication: Publication) -> Response:
        template = publication.template
        assert template.project
        vars(template).update(
            review=publication.review,
            changed=publication.changed,
            warnings=publication.warnings,
            url=settings.PUBLIC_URL + project_url("template", template.project, template.slug),
        )
        return self.reply(template)


class PublishPreview(ApiView):
    serializer_class = ListingPreviewSerializer

    @extend_schema(request=PublishSerializer)
    def post(self, request: Request, job_id: str) -> Response:
        """What others would see. It refuses the same content as publishing does, and stores nothing."""
        proposal = _proposal(self, job_id)
        if problems := proposal.problems():
            raise Refused(problems)
        version = proposal.listing.version
        return self.reply(
            {
                **proposal.listing.card(proposal.job.project.organization),
                "audience": proposal.audience,
                "secrets": version.spec.secrets,
                "spec": version.spec.to_data(),
                "files": version.files,
                "warnings": proposal.warnings(),
            }
        )


class Withdraw(ApiView):
    @extend_schema(request=None, responses={204: None})
    def post(self, request: Request, slug: str) -> Response:
        """Take a template out of the Job Store. Runs and imports that were made from it stay as they are."""
        withdraw(find_template(self.user, slug), actor=self.user)
        return Response(status=204)
