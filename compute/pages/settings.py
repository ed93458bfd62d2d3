"""Settings > Compute, for instance admins."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from accounts.access import find, require_instance_admin, user_of
from accounts.models import Organization, Project, User
from accounts.pages.forms import form_page, posted, problems_shown_in, status_of
from accounts.pages.scope import in_project, project_url
from compute.actions import groups as group_actions
from compute.actions import host_folders
from compute.backends import backend_for
from compute.lookups import all_tenants, find_group
from compute.models import Cluster, HostFolder, ResourceGroup
from compute.pages.capacity import capacity_of


class HostFolderForm(forms.Form):
    path = forms.CharField(
        max_length=1024,
        help_text="A folder on the server's machine, such as /usr/share/datasets.",
        widget=forms.TextInput({"class": "mono", "autocomplete": "off", "spellcheck": "false"}),
    )


class GrantForm(forms.Form):
    organization = forms.ModelChoiceField(
        Organization.objects.none(), to_field_name="slug", empty_label="Choose one"
    )
    # The action asks for it, in its own words.
    accept_risk = forms.BooleanField(
        label="I accept this risk", required=False, widget=forms.CheckboxInput({"required": True})
    )

    def __init__(self, group: ResourceGroup, user: User, data: QueryDict | None = None) -> None:
        super().__init__(data, auto_id=f"grant-{group.name}-%s")
        self.group = group
        # A resent form names an organization that has the group by now, which is no mistake.
        tenants = all_tenants(user)
        self.candidates = tenants if self.is_bound else tenants.exclude(resource_groups=group)
        self.fields["organization"].queryset = self.candidates  # type: ignore[attr-defined]


@form_page
@in_project
def compute_settings(request: HttpRequest, project: Project) -> HttpResponse:
    require_instance_admin(user_of(request))
    form = HostFolderForm(posted(request))
    if form.is_valid():
        with problems_shown_in(form):
            folder = host_folders.add_host_folder(form.cleaned_data["path"], actor=user_of(request))
            return _done(request, project, f"Local runs that start from now on can read {folder.path}.")
    return _page(request, project, form)


@require_POST
@in_project
def remove_folder(request: HttpRequest, project: Project, folder_id: str) -> HttpResponse:
    require_instance_admin(user_of(request))
    folder = find(HostFolder.objects.all(), "host folder", pk=folder_id)
    host_folders.remove_host_folder(folder, actor=user_of(request))
    return _done(request, project, f"Removed {folder.path} from the host folders.")


@require_POST
@in_project
def grant(request: HttpRequest, project: Project, group: str) -> HttpResponse:
    user = user_of(request)
    require_instance_admin(user)
    form = GrantForm(find_group(user, group), user, request.POST)
    if form.is_valid():
        with problems_shown_in(form):
            group_actions.grant_group(form.group, **form.cleaned_data, actor=user)
            return _done(request, project, f"{form.cleaned_data['organization']} may now use {group}.")
    return _page(request, project, HostFolderForm(), form)


@require_POST
@in_project
def revoke(request: HttpRequest, project: Project, group: str, grantee: str) -> HttpResponse:
    user = user_of(request)
    organization = find(all_tenants(user), "organization", slug=grantee)
    group_actions.revoke_group(find_group(user, group), organization, actor=user)
    return _done(request, project, f"{organization} may no longer use {group}.")


def _done(request: HttpRequest, project: Project, message: str) -> HttpResponse:
    messages.success(request, message)
    return redirect(project_url("compute-settings", project))


def _page(
    request: HttpRequest, project: Project, folder_form: HostFolderForm, refused: GrantForm | None = None
) -> HttpResponse:
    user = user_of(request)
    groups = ResourceGroup.objects.visible_to(user).select_related("cluster").order_by("created_at")
    local = Cluster.objects.filter(kind=Cluster.Kind.LOCAL).first()
    context: dict[str, Any] = {
        "project": project,
        "section": "settings",
        "tab": "compute",
        "local": local,
        "restriction": local and backend_for(local).restriction(),
        "local_warning": group_actions.LOCAL_WARNING,
        "groups": [
            {
                "group": group,
                "capacity": capacity_of(group),
                "grantees": group.organizations.order_by("name"),
                "form": refused if refused and refused.group == group else GrantForm(group, user),
            }
            for group in groups
        ],
        "folders": HostFolder.objects.order_by("path"),
        "folder_form": folder_form,
    }
    return render(request, "compute/settings.html", context, status=status_of(refused or folder_form))
