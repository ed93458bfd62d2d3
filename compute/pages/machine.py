"""Settings > Compute > This machine."""

from django import forms
from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_POST

from accounts.access import find, user_of
from accounts.models import Project
from accounts.pages.forms import form_page, posted, problems_shown_in
from compute.actions.host_folders import add_host_folder, remove_host_folder
from compute.backends import backend_for
from compute.models import Cluster, HostFolder
from compute.pages.frame import MONO, done, for_instance_admins, render_page


class HostFolderForm(forms.Form):
    path = forms.CharField(
        max_length=1024,
        help_text="A folder on the server's machine, such as /usr/share/datasets.",
        widget=forms.TextInput(MONO),
    )


@form_page
@for_instance_admins
def machine(request: HttpRequest, project: Project) -> HttpResponse:
    local = find(Cluster.objects.all(), "cluster", kind=Cluster.Kind.LOCAL)
    form = HostFolderForm(posted(request))
    if form.is_valid():
        with problems_shown_in(form):
            folder = add_host_folder(form.cleaned_data["path"], actor=user_of(request))
            return done(
                request, project, f"Local runs that start from now on can read {folder.path}.", "machine"
            )
    folders, restriction = HostFolder.objects.order_by("path"), backend_for(local).restriction()
    return render_page(request, project, "machine", form=form, folders=folders, restriction=restriction)


@require_POST
@for_instance_admins
def remove_folder(request: HttpRequest, project: Project, folder_id: str) -> HttpResponse:
    folder = find(HostFolder.objects.all(), "host folder", pk=folder_id)
    remove_host_folder(folder, actor=user_of(request))
    return done(request, project, f"Removed {folder.path} from the host folders.", "machine")
