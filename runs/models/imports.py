from django.db import models

from jobstore.models import JobVersion


class Importer(models.Model):
    """Marks a job version as ours: each run of it that succeeds makes a version of a dataset."""

    version = models.OneToOneField(JobVersion, models.CASCADE, primary_key=True, related_name="importer")
