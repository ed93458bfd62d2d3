"""A run's log."""

from django.db import models

from runs.models.lifecycle import Replica, Run


class LogChunk(models.Model):
    run = models.ForeignKey(Run, models.CASCADE, related_name="+", db_index=False)
    replica = models.ForeignKey(Replica, models.CASCADE, related_name="+")
    first_line = models.BigIntegerField()  # lines are numbered through the whole run, from 1
    last_line = models.BigIntegerField()
    data = models.BinaryField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["run", "last_line"], name="log_chunk_lines")]
