"""How a job's panels are arranged."""

from django.db import models
from django.db.models import Q

from accounts.models import Project
from jobstore.models import Job


class SavedLayout(models.Model):
    """By project too, since every tenant launches a template's one job. External runs go by their name."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="+")
    job = models.ForeignKey(Job, models.CASCADE, null=True, related_name="+")
    stage = models.CharField(max_length=30, blank=True)  # each logs other metrics
    run_name = models.CharField(max_length=100, blank=True)
    layout_json = models.TextField()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["project", "job", "stage"], name="one_layout_per_job"),
            models.UniqueConstraint(
                fields=["project", "run_name"], condition=Q(job=None), name="one_layout_per_run_name"
            ),
        ]
