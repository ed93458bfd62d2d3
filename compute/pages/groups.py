"""Settings > Compute > Resource groups. Capacity comes in fragments, so an outage stalls no page."""

from django import forms
from django.http import HttpRequest, HttpResponse, QueryDict
from django.views.decorators.http import require_POST, require_safe

from accounts.access import find, user_of
from accounts.errors import Conflict
from accounts.models import Organization, Project, User
from accounts.pages.forms import form_page, posted, problems_shown_in
from compute.actions import groups
from compute.lookups import all_clusters, all_tenants, find_cluster, find_group
from compute.models import Cluster, ResourceGroup
from compute.pages.capacity import capacity_of
from compute.pages.frame import done, for_instance_admins, render_page, undone
from compute.pages.group_forms import NewGroupForm, NodesForm


class GrantForm(forms.Form):
    organization = forms.ModelChoiceField(
        Organization.objects.none(), to_field_name="slug", empty_label="Choose one"
    )
    # The action asks for it, in its own words.
    accept_risk = forms.BooleanField(
        label="I accept this risk", required=False, widget=forms.CheckboxInput({"required": True})
    )

    def __init__(self, group: ResourceGroup, user: User, data: QueryDict | None = None) -> None:
        super().__init__(data)
        # A resent form names an organization that has the group by now, which is no mistake.
        tenants = all_tenants(user)
        self.candidates = tenants if self.is_bound else tenants.exclude(resource_groups=group)
        self.fields["organization"].queryset = self.candidates  # type: ignore[attr-defined]


@require_safe
@for_instance_admins
def groups_page(request: HttpRequest, project: Project) -> HttpResponse:
    user = user_of(request)
    listed = ResourceGroup.objects.visible_to(user).select_related("cluster").order_by("created_at")
    clusters = all_clusters(user).filter(kind=Cluster.Kind.KUBERNETES)
    return render_page(
        request, project, "groups", groups=listed.prefetch_related("organizations"), clusters=clusters
    )


@form_page
@for_instance_admins
def new(request: HttpRequest, project: Project, cluster: str) -> HttpResponse:
    user, form = user_of(request), NewGroupForm(posted(request))
    found = find_cluster(user, cluster)
    if form.is_valid():
        with problems_shown_in(form):
            name, kind = form.cleaned_data["name"], form.cleaned_data["kind"]
            selector, pool = form.read_selector(), form.read_autoscale()
            made = groups.create_group(
                name, found, selector, project.organization, kind=kind, autoscale=pool, actor=user
            )
            if made.is_priced:
                return done(request, project, f"Made {name}. Now add instance types.", "group-prices", name)
            return done(request, project, f"{project.organization} may now launch in {name}.", "group", name)
    return render_page(request, project, "group_new", form=form, cluster=found)


@form_page
@for_instance_admins
def group_page(request: HttpRequest, project: Project, group: str) -> HttpResponse:
    found, form = find_group(user_of(request), group), NodesForm(posted(request))
    if form.is_valid():
        with problems_shown_in(form):
            selector, pool = form.read_selector(), form.read_autoscale()
            groups.change_group(found, node_selector=selector, autoscale=pool, actor=user_of(request))
            return done(request, project, f"Saved which nodes {group} has.", "group", group)
    return _render_group(request, project, found, form, GrantForm(found, user_of(request)))


@require_safe
@for_instance_admins
def capacity(request: HttpRequest, project: Project, group: str) -> HttpResponse:
    found, with_nodes = find_group(user_of(request), group), "nodes" in request.GET
    return render_page(
        request, project, "group_capacity", group=found, capacity=capacity_of(found), with_nodes=with_nodes
    )


@require_POST
@for_instance_admins
def delete(request: HttpRequest, project: Project, group: str) -> HttpResponse:
    try:
        groups.delete_group(find_group(user_of(request), group), actor=user_of(request))
    except Conflict as conflict:
        return undone(request, project, conflict, "group", group)
    return done(request, project, f"Deleted {group}.", "compute-settings")


@require_POST
@for_instance_admins
def grant(request: HttpRequest, project: Project, group: str) -> HttpResponse:
    user = user_of(request)
    found = find_group(user, group)
    form = GrantForm(found, user, request.POST)
    if form.is_valid():
        with problems_shown_in(form):
            groups.grant_group(found, **form.cleaned_data, actor=user)
            message = f"{form.cleaned_data['organization']} may now use {group}."
            return done(request, project, message, "group", group)
    return _render_group(request, project, found, NodesForm(), form)


@require_POST
@for_instance_admins
def revoke(request: HttpRequest, project: Project, group: str, grantee: str) -> HttpResponse:
    user = user_of(request)
    organization = find(all_tenants(user), "organization", slug=grantee)
    groups.revoke_group(find_group(user, group), organization, actor=user)
    return done(request, project, f"{organization} may no longer use {group}.", "group", group)


def _render_group(
    request: HttpRequest, project: Project, group: ResourceGroup, form: NodesForm, grant_form: GrantForm
) -> HttpResponse:
    form.show(group)
    return render_page(
        request,
        project,
        "group",
        group=group,
        cluster=group.cluster,
        form=form,
        grant_form=grant_form,
        grantees=group.organizations.order_by("name"),
        local_warning=groups.LOCAL_WARNING,
    )
