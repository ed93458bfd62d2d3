import hashlib
import json
import secrets
from collections.abc import Iterable

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from accounts.access import require_role, user_of
from accounts.models import Project, Role
from accounts.pages.forms import form_page, posted, problems_shown_in, status_of
from accounts.pages.scope import in_project
from compute.environments import environments_of
from runs.imports.sources import OPTIONS
from runs.imports.starting import start_import
from runs.launch import Idempotency
from runs.preview import usable_groups
from storage.models.datasets import OriginKind

_RECENT_SHOWN = 8
_SOURCES = {
    OriginKind.GIT: ("Repository", "https://github.com/owner/repository.git"),
    OriginKind.S3: ("Folder", "s3://bucket/folder"),
    OriginKind.HDFS: ("WebHDFS path", "webhdfs://namenode:9870/data"),
}


def _text(label: str, help_text: str, *, required: bool = False) -> forms.CharField:
    widget = forms.TextInput({"class": "mono", "autocomplete": "off", "spellcheck": "false"})
    return forms.CharField(label=label, help_text=help_text, required=required, widget=widget)


def _choice(label: str, help_text: str) -> forms.ChoiceField:
    return forms.ChoiceField(label=label, help_text=help_text, required=False)


class ImportForm(forms.Form):
    name = _text("Dataset", "A new name, or an existing dataset's for its next version.", required=True)
    source = _text("", "As replicas reach it.", required=True)
    ref = _text("Branch, tag or commit", "By default, the default branch.")
    folder = _text("Folder", "By default, all of the repository.")
    token_secret = _choice("Token", "For a private repository: the secret that holds a token.")
    connection = _choice("Connection", "Add one under Connections.")
    user_secret = _choice("User", "The secret that holds a user name, or a Kerberos principal.")
    keytab_secret = _choice("Keytab", "For Kerberos: the secret that holds the keytab in Base64.")
    kdc = _text("KDC", "For Kerberos: HOST or HOST:PORT, unless the image or DNS names it.")
    environment = _choice("Environment", "Kerberos needs one whose image has kinit and curl.")
    group = _choice("Resource group", "Where the import runs.")
    key = forms.CharField(widget=forms.HiddenInput, max_length=64, required=False)

    def narrow(self, project: Project, kind: OriginKind) -> None:
        names = list(project.secrets.order_by("name").values_list("name", flat=True))
        connections = project.connections.order_by("name").values_list("name", flat=True)
        self._offer("connection", connections, None if connections else "None yet")
        self._offer("environment", environments_of(project), "The default")
        self._offer("group", (group.name for group in usable_groups(project)), "Any that can run it")
        for option in ("token_secret", "user_secret", "keytab_secret"):
            self._offer(option, names, "None")
        others = [option for other in OPTIONS if other != kind for option in OPTIONS[other]]
        for option in others if kind == OriginKind.HDFS else [*others, "environment"]:
            del self.fields[option]
        source = self.fields["source"]
        source.label, source.widget.attrs["placeholder"] = _SOURCES[kind]

    def _offer(self, name: str, choices: Iterable[str], blank: str | None) -> None:
        field = self.fields[name]
        assert isinstance(field, forms.ChoiceField)
        field.choices = [*([("", blank)] if blank else []), *((each, each) for each in choices)]


@form_page
@in_project
def import_dataset(request: HttpRequest, project: Project) -> HttpResponse:
    user = user_of(request)
    require_role(user, project, Role.MEMBER)
    kind = next((each for each in OPTIONS if each == request.GET.get("from")), OriginKind.GIT)
    form = ImportForm(
        posted(request), initial={"name": request.GET.get("name"), "key": secrets.token_hex(16)}
    )
    form.narrow(project, kind)
    if form.is_valid():
        with problems_shown_in(form):
            # A double click makes one run, and the same page with other values another.
            digest = hashlib.sha256(json.dumps(form.cleaned_data).encode()).hexdigest()
            once = Idempotency(digest, digest) if form.cleaned_data.pop("key") else None
            return redirect(start_import(project, **form.cleaned_data, actor=user, idempotency=once))
    context = {
        "project": project,
        "section": "datasets",
        "tab": "datasets",
        "form": form,
        "kind": kind,
        "kinds": list(OPTIONS),
        "recent": project.runs.filter(version__importer__isnull=False).order_by("-number")[:_RECENT_SHOWN],
    }
    return render(request, "runs/dataset_import.html", context, status=status_of(form))
