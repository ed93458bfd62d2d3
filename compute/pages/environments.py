"""Settings > Compute > Environments."""

import re

from django import forms
from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_POST

from accounts.access import user_of
from accounts.models import Project
from accounts.pages.forms import form_page, posted, problems_shown_in
from compute.actions.environments import delete_environment, set_environment
from compute.environments import built_in, environments
from compute.models import CustomEnvironment
from compute.pages.frame import MONO, VERBATIM, done, for_instance_admins, render_page


class EnvironmentForm(forms.Form):
    name = forms.CharField(
        help_text="It replaces any environment of the same name.", widget=forms.TextInput(MONO)
    )
    image = forms.CharField(
        required=False,
        help_text="For Kubernetes, as registry/name:tag. It needs Python 3.8 or later.",
        widget=forms.TextInput(MONO),
    )
    requirements = forms.CharField(
        required=False,
        help_text="One on each line, for local runs. With no image, pods install them as they start.",
        widget=forms.Textarea({"rows": 5, "wrap": "off", **VERBATIM}),
    )

    def clean_requirements(self) -> list[str]:
        """As in a requirements.txt, which may have comments."""
        lines = self.cleaned_data["requirements"].splitlines()
        return [text for line in lines if (text := re.sub(r"(^|\s)#.*", "", line).strip())]


@form_page
@for_instance_admins
def environments_page(request: HttpRequest, project: Project) -> HttpResponse:
    initial = {"name": request.GET.get("name")}
    if edited := CustomEnvironment.objects.filter(name=initial["name"]).first():
        initial |= {"image": edited.image, "requirements": "\n".join(edited.requirements)}
    form = EnvironmentForm(posted(request), initial=initial)
    form.fields["image"].widget.attrs["autofocus"] = bool(initial["name"])
    if form.is_valid():
        with problems_shown_in(form):
            environment, _ = set_environment(**form.cleaned_data, actor=user_of(request))
            return done(request, project, f"Saved {environment.name}.", "environments")
    listed = environments().values()
    return render_page(request, project, "environments", form=form, environments=listed, shipped=built_in())


@require_POST
@for_instance_admins
def delete(request: HttpRequest, project: Project, name: str) -> HttpResponse:
    delete_environment(name, actor=user_of(request))
    message = f"Restored the built-in {name}." if name in environments() else f"Deleted {name}."
    return done(request, project, message, "environments")
