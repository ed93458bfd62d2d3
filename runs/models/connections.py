"""A project's way into S3, and what a run fetched through one."""

from django.db import models

from accounts.models import Project, ProjectOwnedQuerySet, Record, User
from runs.models.lifecycle import Run


class Connection(Record):
    project = models.ForeignKey(Project, models.CASCADE, related_name="connections")
    name = models.CharField(max_length=63)
    endpoint = models.CharField(max_length=500, blank=True)  # empty for AWS
    region = models.CharField(max_length=63)
    keys_ciphertext = models.TextField()  # of a JSON object
    updated_at = models.DateTimeField(auto_now=True)
    updated_by = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")

    objects = ProjectOwnedQuerySet.as_manager()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "name"], name="connection_name")]


class FetchedCode(models.Model):
    """The objects that the first replica of a run took for its code."""

    run = models.OneToOneField(Run, models.CASCADE, primary_key=True, related_name="fetched_code")
    files = models.JSONField()  # each with its path, size and etag, by path
