from django.db import models

from jobstore.models import JobVersion

IMPORT_FAILED = "import"  # as the cause of a failure
MAX_IMPORTED_FILES = 190_000  # they travel as a run's output, which has a limit of its own


class Importer(models.Model):
    """Marks a job version as ours: each run of it that succeeds makes a version of a dataset."""

    version = models.OneToOneField(JobVersion, models.CASCADE, primary_key=True, related_name="importer")
