from django.db import models
from django.utils import timezone

from accounts.models import Organization, Record
from storage.manifest import FileEntry


class Tree(Record):
    """Any number of files, one row each. It is immutable once sealed, and belongs to one version."""

    organization = models.ForeignKey(Organization, models.CASCADE, related_name="+")
    digest = models.CharField(max_length=64, default="")  # equal for equal files; empty until sealed
    size = models.BigIntegerField(default=0)
    file_count = models.IntegerField(default=0)
    changed_at = models.DateTimeField(default=timezone.now)

    @property
    def is_sealed(self) -> bool:
        return bool(self.digest)


class TreeFile(models.Model):
    tree = models.ForeignKey(Tree, models.CASCADE, related_name="files", db_index=False)
    path = models.TextField()
    folder = models.TextField()  # the path up to its last slash; empty at the top
    sha256 = models.CharField(max_length=64)
    size = models.BigIntegerField()
    executable = models.BooleanField(default=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["tree", "path"], name="tree_file_path")]
        indexes = [
            models.Index(fields=["tree", "folder", "path"], name="tree_file_folder"),
            models.Index(fields=["sha256", "tree"], name="tree_file_hash"),
        ]

    @property
    def entry(self) -> FileEntry:
        return FileEntry(self.path, self.sha256, self.size, self.executable)


class TreeFolder(models.Model):
    """The totals of all that is below it, summed when the tree is sealed."""

    tree = models.ForeignKey(Tree, models.CASCADE, related_name="folders", db_index=False)
    path = models.TextField()
    folder = models.TextField()  # the one that holds it
    size = models.BigIntegerField(default=0)
    file_count = models.IntegerField(default=0)

    class Meta:
        indexes = [models.Index(fields=["tree", "folder", "path"], name="tree_folder_folder")]
