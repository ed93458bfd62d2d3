"""Releasing a run's model, making a dataset of its outputs, and the parts of their pages that join runs."""

from collections.abc import Callable

from django import forms
from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST, require_safe

from accounts.access import require_role, user_of
from accounts.models import Project, Role
from accounts.pages.forms import form_page, posted, problems_shown_in, status_of
from accounts.pages.scope import in_project, project_url
from jobstore.models import Job
from runs.library import delete_versions, makers_of, mounts_of
from runs.lookups import find_run
from runs.models import Run
from runs.releasing import dataset_from_output, model_savers, release_model, suggested_name
from storage.kinds import DATASETS, LATEST, MODELS, Kind
from storage.models import ModelVersion
from storage.pages.library import ROWS_PER_PAGE, DescriptionForm
from storage.versions import AnyVersion


class NamingForm(DescriptionForm):
    name = forms.CharField(help_text="If the name is taken, this becomes its next version.")
    field_order = ("name", "replica", "folder", "description")


class ReleaseForm(NamingForm):
    replica = forms.CharField(label="Files of", required=False, widget=forms.Select)


class OutputDatasetForm(NamingForm):
    folder = forms.CharField(
        required=False,
        strip=False,
        widget=forms.TextInput({"class": "mono"}),
        help_text="As the Outputs tab shows it. Empty takes all outputs.",
    )


@form_page
def release(request: HttpRequest, id: str) -> HttpResponse:
    run = find_run(user_of(request), id)
    form = ReleaseForm(posted(request), initial={"name": suggested_name(run)})
    if len(savers := model_savers(run)) > 1:
        form.fields["replica"].widget.choices = [
            ("", "All replicas together"),
            *zip(savers, savers, strict=True),
        ]
    else:
        del form.fields["replica"]
    return _make(request, run, MODELS, form, release_model)


@form_page
def make_dataset(request: HttpRequest, id: str) -> HttpResponse:
    run = find_run(user_of(request), id)
    initial = {"name": suggested_name(run), "folder": request.GET.get("folder", "")}
    return _make(
        request, run, DATASETS, OutputDatasetForm(posted(request), initial=initial), dataset_from_output
    )


def _make(
    request: HttpRequest, run: Run, kind: Kind, form: forms.Form, action: Callable[..., AnyVersion]
) -> HttpResponse:
    user = user_of(request)
    require_role(user, run.project, Role.MEMBER)
    if form.is_valid():
        with problems_shown_in(form):
            version = action(run, **form.cleaned_data, actor=user)
            messages.success(request, f"{'Released' if kind is MODELS else 'Made'} {version}.")
            return redirect(project_url(kind.noun, run.project, version.parent.name, version.number))
    context = {"project": run.project, "section": "runs", "run": run, "form": form, "noun": kind.noun}
    return render(request, "runs/library/make.html", context, status=status_of(form))


@require_safe
@in_project
def version_runs(request: HttpRequest, project: Project, kind: Kind, name: str, number: str) -> HttpResponse:
    """A fragment."""
    version = kind.version(project, name, number)
    mounts = mounts_of(version.parent, version.number).select_related("run").order_by("-pk")
    context = {
        "version": version,
        "maker": makers_of(version.parent, version.number).first(),
        "page": Paginator(mounts, ROWS_PER_PAGE).get_page(request.GET.get("page")),
    }
    return render(request, "runs/library/runs.html", context)


@require_safe
@in_project
def model_source(request: HttpRequest, project: Project, name: str, number: str) -> HttpResponse:
    """A fragment, which links to the run and the job if they are still there."""
    version = MODELS.version(project, name, number)
    assert isinstance(version, ModelVersion)
    context = {
        "project": project,
        "version": version,
        "maker": makers_of(version.model, version.number).first(),
        "job": version.job and Job.objects.filter(project=project, pk=version.job["id"]).first(),
    }
    return render(request, "runs/library/source.html", context)


@require_POST
@in_project
def delete(
    request: HttpRequest, project: Project, kind: Kind, name: str, number: str | None = None
) -> HttpResponse:
    version = kind.version(project, name, number or LATEST)
    delete_versions(version.parent, version.number if number else None, actor=user_of(request))
    messages.success(request, f"Deleted {version if number else version.parent}.")
    if version.parent.versions.exists():
        return redirect(project_url(kind.noun, project, version.parent.name, LATEST) + "?tab=versions")
    return redirect(project_url(f"{kind.noun}s", project))
