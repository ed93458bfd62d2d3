from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from accounts.access import find_project, require_role
from accounts.api.base import PROJECT_PARAMETER, ApiView
from accounts.models import Role
from runs.api.launching import IDEMPOTENCY_KEY, idempotency_of
from runs.api.serializers import RunDetailSerializer
from runs.imports.starting import start_import


def _optional(help_text: str) -> serializers.CharField:
    return serializers.CharField(default="", allow_blank=True, help_text=help_text)


class DatasetImportSerializer(serializers.Serializer):
    name = serializers.CharField(help_text="The dataset, which is made if it is new.")
    source = serializers.CharField(  # type: ignore[assignment]
        help_text="git:https://HOST/REPOSITORY, s3://BUCKET/FOLDER or webhdfs://NAMENODE:PORT/PATH."
    )
    ref = _optional("Git: a branch, a tag or a whole commit id.")
    folder = _optional("Git: only this folder.")
    token_secret = _optional("Git: the secret that holds a token, or USER:TOKEN.")
    connection = _optional("S3: the project's connection.")
    user_secret = _optional("HDFS: the secret that holds a user name, or a Kerberos principal.")
    keytab_secret = _optional("HDFS: the secret that holds the principal's keytab, in Base64.")
    kdc = _optional("HDFS: the realm's KDC, as HOST[:PORT].")
    group = _optional("The resource group that runs the import.")
    environment = _optional("By default python. Kerberos needs one with kinit and curl.")


class DatasetImports(ApiView):
    serializer_class = RunDetailSerializer

    @extend_schema(
        parameters=[PROJECT_PARAMETER, IDEMPOTENCY_KEY],
        request=DatasetImportSerializer,
        responses={201: RunDetailSerializer},
    )
    def post(self, request: Request) -> Response:
        """Launch a run that fetches files. As it succeeds, they become the dataset's next version."""
        project = find_project(self.user, self.named("project"))
        require_role(self.user, project, Role.MEMBER)
        asked = self.body(DatasetImportSerializer)
        run = start_import(project, **asked, actor=self.user, idempotency=idempotency_of(request))
        return self.reply(run, 201)
