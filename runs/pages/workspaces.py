"""Data > Workspaces. The files come in a fragment, since a cluster may take a while to show them."""

import json
from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote, unquote, urlencode

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import include, path
from django.views.decorators.http import require_POST, require_safe
from django.views.decorators.vary import vary_on_headers

from accounts.access import find, has_role, require_role, user_of
from accounts.errors import Conflict, NotFound, Refused
from accounts.models import Project, Role
from accounts.pages.forms import form_page, posted, problems_shown_in, status_of
from accounts.pages.scope import in_project, project_url
from runs.api.workspaces import content_url
from runs.models import Workspace
from runs.preview import usable_groups
from runs.workspaces.access import WorkspaceUnavailable, open_files, visible_workspaces
from runs.workspaces.contents import entry_at, readable, remove
from runs.workspaces.creating import as_argument, create_workspace, size_in
from runs.workspaces.use import delete_workspace, runs_using
from runs.workspaces.waiting import progress_of
from runyard.agent.workspace import files
from runyard.agent.workspace.files import Entry, Files, Listing, Span
from storage.downloads import MAX_TEXT_BYTES

PAGE_ENTRIES = 200
RUNS_SHOWN = 20
_KEEPER_WAIT_SECONDS = 1


class WorkspaceForm(forms.Form):
    name = forms.CharField(
        help_text="What a job's mounts call it.",
        widget=forms.TextInput({"class": "mono", "autocomplete": "off"}),
    )
    group = forms.ChoiceField(required=False, help_text="It moves to the cluster of each run that mounts it.")
    size = forms.CharField(required=False, help_text="Optional. Of its claim on Kubernetes, such as 200Gi.")

    def __init__(self, request: HttpRequest, project: Project) -> None:
        super().__init__(posted(request), initial={"name": request.GET.get("name")})
        groups = [(group.name, group.name) for group in usable_groups(project)]
        self.fields["group"].choices = [("", "Wherever it is first used"), *groups]  # type: ignore[attr-defined]


@form_page
@in_project
def workspaces(request: HttpRequest, project: Project) -> HttpResponse:
    user, form = user_of(request), WorkspaceForm(request, project)
    if form.is_bound:
        require_role(user, project, Role.MEMBER)
    if form.is_valid():
        with problems_shown_in(form):
            name, group, size = (form.cleaned_data[field] for field in ("name", "group", "size"))
            return redirect(create_workspace(project, name, actor=user, group=group, size=size_in(size)))
    listed = visible_workspaces(user).filter(project=project).order_by("name")
    context = {**_frame(request, project), "form": form, "workspaces": listed}
    return render(request, "runs/workspaces/list.html", context, status=status_of(form))


@require_safe
@vary_on_headers("HX-Request")
@in_project
def workspace_page(request: HttpRequest, project: Project, workspace_id: str) -> HttpResponse:
    workspace = _find(request, project, workspace_id)
    context = {**_frame(request, project), "workspace": workspace}
    if request.headers.get("HX-Request"):
        return render(request, "runs/workspaces/files.html", context | _files_at(request, workspace))
    runs = runs_using(workspace.pk).select_related("group").order_by("-number")
    context |= {"runs": runs[:RUNS_SHOWN], "run_count": runs.count(), "progress": progress_of(workspace)}
    context["mount_line"] = (
        f"{{workspace: {json.dumps(workspace.name, ensure_ascii=False)}, path: /workspace}}"
    )
    context["sync_command"] = f"runyard workspace sync {as_argument(workspace.name)} DIR"
    return render(request, "runs/workspaces/workspace.html", context)


@require_POST
@in_project
def delete(request: HttpRequest, project: Project, workspace_id: str) -> HttpResponse:
    workspace = _find(request, project, workspace_id)
    try:
        delete_workspace(workspace, actor=user_of(request))
    except Conflict as conflict:
        messages.error(request, str(conflict))
        return redirect(workspace)
    messages.success(request, f"Deleted {workspace.name}.")
    return redirect(project_url("workspaces", project))


@require_POST
@in_project
def delete_file(request: HttpRequest, project: Project, workspace_id: str) -> HttpResponse:
    workspace, target = _find(request, project, workspace_id), _path_of(request.POST.get("path", ""))
    try:
        remove(workspace, target, recursive=True, actor=user_of(request))
    except (Conflict, NotFound, WorkspaceUnavailable) as refusal:
        messages.error(request, refusal.problems[0].message)
    else:
        messages.success(request, f"Deleted {readable(target)}.")
    folder = _token_of(target.rpartition("/")[0])
    return redirect(workspace.get_absolute_url() + (f"?{urlencode({'folder': folder})}" if folder else ""))


def _find(request: HttpRequest, project: Project, workspace_id: str) -> Workspace:
    found: Workspace = find(
        visible_workspaces(user_of(request)), "workspace", project=project, pk=workspace_id
    )
    return found


def _frame(request: HttpRequest, project: Project) -> dict[str, Any]:
    may_edit = has_role(user_of(request), project, Role.MEMBER)
    return {"project": project, "section": "datasets", "tab": "workspaces", "may_edit": may_edit}


def _files_at(request: HttpRequest, workspace: Workspace) -> dict[str, Any]:
    shown = _path_of(request.GET.get("file") or request.GET.get("folder", ""))
    names = shown.split("/") if shown else []
    trail = [(readable(name), _token_of("/".join(names[:depth]))) for depth, name in enumerate(names, 1)]
    browser: dict[str, Any] = {"top": workspace.name, "path": _token_of(shown), "trail": trail}
    try:
        with open_files(workspace, actor=user_of(request), wait=_KEEPER_WAIT_SECONDS) as tree:
            entry = entry_at(tree, shown)
            if entry.kind == files.FOLDER:
                browser |= _folder(
                    tree, workspace, Listing(shown, _path_of(request.GET.get("page", "")), False)
                )
            else:
                browser |= {"file": entry, "text": _text_of(tree, entry)}
    except NotFound:
        return {"browser": browser}
    except Refused as refusal:
        return {
            "trouble": refusal.problems[0].message,
            "is_passing": isinstance(refusal, WorkspaceUnavailable),
        }
    address = content_url(workspace, shown)
    browser["download"] = address if entry.kind in (files.FILE, files.FOLDER) else None
    upload_to = address if entry.kind == files.FOLDER else None
    return {"browser": browser, "kind": entry.kind, "name": readable(shown), "upload_to": upload_to}


def _folder(tree: Files, workspace: Workspace, listing: Listing) -> dict[str, Any]:
    found = tree.entries(listing._replace(limit=PAGE_ENTRIES + 1))
    page = found[:PAGE_ENTRIES]
    rows = [_row(workspace, entry) for entry in sorted(page, key=lambda entry: entry.kind != files.FOLDER)]
    return {"entries": rows, "next": _token_of(page[-1].path) if len(found) > len(page) else None}


def _row(workspace: Workspace, entry: Entry) -> dict[str, Any]:
    remark = {files.LINK: f" → {entry.target}", files.SPECIAL: " (no regular file)"}.get(entry.kind, "")
    return {
        "name": readable(entry.path.rpartition("/")[2] + remark),
        "path": _token_of(entry.path),
        "is_folder": entry.kind == files.FOLDER,
        "size": entry.size if entry.kind == files.FILE else None,
        "changed_at": datetime.fromtimestamp(entry.modified_ns / 10**9, UTC),
        "download": content_url(workspace, entry.path) if entry.kind in (files.FILE, files.FOLDER) else None,
    }


def _text_of(tree: Files, entry: Entry) -> str | None:
    if entry.kind == files.LINK:
        return f"A link to {readable(entry.target)}. Runyard does not follow it."
    if entry.size > MAX_TEXT_BYTES:
        return None
    content = tree.read([Span(entry.path, 0, MAX_TEXT_BYTES)])[0].checked().data
    return None if b"\0" in content else content.decode("utf-8-sig", errors="replace")


def _token_of(target: str) -> str:
    """A path as text that survives a form and Django's reading of a query, whatever its bytes."""
    escaped = (
        each if each.isprintable() and each != "%" else quote(each, errors="surrogateescape")
        for each in target
    )
    return "".join(escaped)


def _path_of(token: str) -> str:
    return unquote(token, errors="surrogateescape")


_in_project = [
    path("workspaces", workspaces, name="workspaces"),
    path("workspaces/<str:workspace_id>", workspace_page, name="workspace"),
    path("workspaces/<str:workspace_id>/delete", delete, name="workspace-delete"),
    path("workspaces/<str:workspace_id>/delete-file", delete_file, name="workspace-file-delete"),
]
urlpatterns = [path("p/<str:organization>/<str:project>/", include(_in_project))]
