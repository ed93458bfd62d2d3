"""Storage that exists apart from Runyard, and where nodes keep what they have staged."""

from django.db import models

from accounts.models import Project, Record
from compute.models.clusters import Cluster


class RegisteredStorage(Record):
    """An instance admin's. Only the projects with a grant know of it."""

    class Kind(models.TextChoices):
        CLAIM = "pvc", "PersistentVolumeClaim"
        NFS = "nfs", "NFS"
        HOST = "host", "Host folder"

    name = models.SlugField(max_length=63, unique=True)
    description = models.CharField(max_length=500, blank=True)
    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="+")
    kind = models.CharField(max_length=10, choices=Kind)
    source = models.CharField(max_length=1024)  # a claim's name, SERVER:/PATH, or a folder


class StorageGrant(models.Model):
    storage = models.ForeignKey(RegisteredStorage, models.CASCADE, related_name="grants")
    project = models.ForeignKey(Project, models.CASCADE, related_name="storage_grants")
    writable = models.BooleanField(default=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["storage", "project"], name="one_storage_grant")]


class CacheSetting(models.Model):
    """A cluster without one has the defaults of `volumes.Cache`."""

    cluster = models.OneToOneField(Cluster, models.CASCADE, primary_key=True, related_name="+")
    size = models.PositiveBigIntegerField()
    storage_class = models.CharField(max_length=253, blank=True)
