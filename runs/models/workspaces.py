"""Shared, writable folders. They are here and not in `storage` because each joins a project to a cluster."""

from django.db import models
from django.urls import reverse

from accounts.ids import ID_LENGTH
from accounts.models import Project, ProjectOwnedQuerySet, Record, User
from compute.models import Cluster

MAX_NAME_LENGTH = 200  # as in a job file


class WorkspaceVolume(Record):
    """A folder or a claim. Each move fills a new one, and one that no workspace names is erased."""

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="+")
    organization_id = models.CharField(max_length=ID_LENGTH)  # no key: it must be erased after its owner
    size = models.BigIntegerField()  # what its claim asks for
    node_selector = models.JSONField(default=dict)  # where its keeper had best run
    is_made = models.BooleanField(default=False)  # from then on, its absence is a loss and not a beginning


class Workspace(Record):
    project = models.ForeignKey(Project, models.CASCADE, related_name="workspaces")
    name = models.CharField(max_length=MAX_NAME_LENGTH)
    size = models.BigIntegerField(null=True)  # as chosen
    created_by = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")

    # Until it has a home, its files are rows over blobs. While it has a destination, it takes no writes.
    home = models.OneToOneField(WorkspaceVolume, models.PROTECT, null=True, related_name="resident")
    destination = models.OneToOneField(WorkspaceVolume, models.PROTECT, null=True, related_name="awaited")
    moved_bytes = models.BigIntegerField(default=0)
    delay = models.TextField(blank=True)  # why the move is not advancing
    fault = models.TextField(blank=True)  # why it could last not be moved or measured

    used_bytes = models.BigIntegerField(default=0)
    file_count = models.BigIntegerField(default=0)
    measured_at = models.DateTimeField(null=True)
    changed_at = models.DateTimeField(null=True)  # by an upload or a deletion

    due_at = models.DateTimeField(null=True, db_index=True)  # for background work; while leased, its end
    lease = models.UUIDField(null=True)

    objects = ProjectOwnedQuerySet.as_manager()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "name"], name="workspace_name")]

    def get_absolute_url(self) -> str:
        return reverse("workspace", args=[self.project.organization.slug, self.project.slug, self.pk])


class WorkspaceFile(models.Model):
    """A file or folder of a workspace that has no home yet."""

    workspace = models.ForeignKey(Workspace, models.CASCADE, related_name="+")
    key = models.BinaryField()  # its path with NUL for /, which sorts as a walk of the tree does
    parent = models.BinaryField()  # its folder's key
    draft = models.CharField(max_length=64, default="")  # while only its beginning has arrived
    is_folder = models.BooleanField(default=False)
    size = models.BigIntegerField(default=0)
    modified_ns = models.BigIntegerField(default=0)
    executable = models.BooleanField(default=False)
    stamp = models.CharField(max_length=ID_LENGTH)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["workspace", "draft", "key"], name="workspace_path")]
        indexes = [models.Index(fields=["workspace", "parent"])]


class WorkspacePiece(models.Model):
    """A stretch of a file, and where in a blob it is. One request's pieces share a blob."""

    file = models.ForeignKey(WorkspaceFile, models.CASCADE, related_name="pieces")
    offset = models.BigIntegerField()
    length = models.IntegerField()
    sha256 = models.CharField(max_length=64, db_index=True)
    start = models.IntegerField()
