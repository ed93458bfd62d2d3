"""What a run's agents report: logs, metrics and outputs."""

from django.db import models

from runs.models.lifecycle import Attempt, Replica, Run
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


class LogChunk(models.Model):
    run = models.ForeignKey(Run, models.CASCADE, related_name="+", db_index=False)
    replica = models.ForeignKey(Replica, models.CASCADE, related_name="+")
    first_line = models.BigIntegerField()  # lines are numbered through the whole run, from 1
    last_line = models.BigIntegerField()
    data = models.BinaryField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["run", "last_line"], name="log_chunk_lines")]


class MetricBatch(models.Model):
    """Points as the agent packed them, until they are folded into series."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="+")
    replica = models.ForeignKey(Replica, models.CASCADE, related_name="+")
    attempt = models.PositiveSmallIntegerField()
    keys = models.JSONField()
    columns = models.BinaryField()


class Series(models.Model):
    run = models.ForeignKey(Run, models.CASCADE, related_name="series", db_index=False)
    key = models.CharField(max_length=250)
    count = models.BigIntegerField(default=0)  # hidden points too
    last_step = models.BigIntegerField(default=0)
    last_value = models.FloatField(null=True)  # finite or NULL: databases disagree on NaN

    class Meta:
        constraints = [models.UniqueConstraint(fields=["run", "key"], name="series_key")]


class SeriesChunk(models.Model):
    """One replica's points of one series, in the order in which they were logged."""

    series = models.ForeignKey(Series, models.CASCADE, related_name="chunks")
    replica = models.ForeignKey(Replica, models.CASCADE, related_name="+")
    attempt = models.PositiveSmallIntegerField()
    count = models.IntegerField()
    min_step = models.BigIntegerField()
    max_step = models.BigIntegerField()
    # Smallest first: SQLite reads through a row to reach a column.
    rollup_1024 = models.BinaryField()
    rollup_64 = models.BinaryField()
    points = models.BinaryField()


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
