"""What is kept of MLflow's calls, beside the points, parameters and files that they become."""

from django.db import models
from django.utils import timezone

from accounts.models import Project, Record
from runs.models.lifecycle import Replica, Run


class MlflowExperiment(Record):
    """Of a client with a member's token. Its runs are named after it."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="+", db_index=False)
    name = models.CharField(max_length=500)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "name"], name="mlflow_experiment_name")]


class MlflowRun(Record):
    """A replica's first is the run itself. A job's further ones are parts of that run, under a label."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="mlflow_runs")
    replica = models.ForeignKey(Replica, models.CASCADE, related_name="+", db_index=False)  # that began it
    label = models.CharField(max_length=60, blank=True)
    is_apart = models.BooleanField(null=True, default=False)  # its keys have the label; None until known
    # Only if the run was made by an MLflow client, which then also ends it.
    experiment = models.ForeignKey(MlflowExperiment, models.CASCADE, null=True, related_name="+")
    status = models.CharField(max_length=10, default="RUNNING")
    ended_at = models.DateTimeField(null=True)
    heard_at = models.DateTimeField(default=timezone.now)
    digests = models.BinaryField(default=b"")  # of its latest requests with points, to know a retry by

    class Meta:
        constraints = [models.UniqueConstraint(fields=["replica", "label"], name="mlflow_run_label")]

    @property
    def mlflow_id(self) -> str:
        return self.pk if self.label else self.run_id

    @property
    def folder(self) -> str:
        return f"{self.label}/" if self.label else ""

    @property
    def key_prefix(self) -> str:
        return self.folder if self.is_apart else ""


class MlflowTag(models.Model):
    run = models.ForeignKey(Run, models.CASCADE, related_name="mlflow_tags", db_index=False)
    label = models.CharField(max_length=60, blank=True)  # of its MLflow run
    key = models.CharField(max_length=250)
    value = models.TextField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["run", "label", "key"], name="mlflow_tag_key")]


class MlflowModel(Record):
    """A folder among an MLflow run's artifacts, which the client knows as a logged model."""

    source = models.ForeignKey(MlflowRun, models.CASCADE, related_name="logged_models")
    name = models.CharField(max_length=200)
    folder = models.CharField(max_length=250)
    status = models.CharField(max_length=30, default="LOGGED_MODEL_PENDING")
    tags = models.JSONField(default=dict)
    params = models.JSONField(default=dict)
