"""What a run's agents report: counters, packages and outputs."""

from django.db import models

from runs.models.lifecycle import Attempt, Run
from storage.manifest import FileEntry


class Tracking(models.Model):
    """Counters that change with every batch, kept off the run so that the reconciler never waits for them."""

    run = models.OneToOneField(Run, models.CASCADE, primary_key=True, related_name="tracking")
    log_lines = models.BigIntegerField(default=0)
    unfolded_points = models.BigIntegerField(default=0)
    fold_due_at = models.DateTimeField(null=True, db_index=True)
    folds = models.BigIntegerField(default=0)  # a reader that saw this change read across a fold


class Packages(models.Model):
    """What the first replica's Python had when the command began, as lines of a requirements file."""

    attempt = models.OneToOneField(Attempt, models.CASCADE, primary_key=True, related_name="packages")
    lines = models.TextField()


class OutputFile(models.Model):
    run = models.ForeignKey(Run, models.CASCADE, related_name="outputs", db_index=False)
    # output/… or model/…, under the replica's name if the run has several.
    path = models.CharField(max_length=1100)
    sha256 = models.CharField(max_length=64)
    size = models.BigIntegerField()
    executable = models.BooleanField()
    updated_at = models.DateTimeField()

    class Meta:
        ordering = ["path"]
        constraints = [models.UniqueConstraint(fields=["run", "path"], name="output_path")]

    @property
    def entry(self) -> FileEntry:
        return FileEntry(self.path, self.sha256, self.size, self.executable)
