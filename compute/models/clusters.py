"""Where replicas execute, and what they are given there."""

from django.db import models

from accounts.models import Project, ProjectOwnedQuerySet, Record, User


class Cluster(Record):
    class Kind(models.TextChoices):
        LOCAL = "local"
        KUBERNETES = "kubernetes"
        SIMULATED = "simulated"

    name = models.SlugField(max_length=63, unique=True)
    kind = models.CharField(max_length=20, choices=Kind)
    region = models.CharField(max_length=100, blank=True)
    kubeconfig_ciphertext = models.TextField(blank=True)  # empty for the cluster in which the server runs
    storage_class = models.CharField(max_length=253, blank=True, default="")  # empty for its default one
    tidied_at = models.DateTimeField(null=True)  # when it was last searched for leftovers

    @property
    def is_simulated(self) -> bool:
        return self.kind == self.Kind.SIMULATED


class SimulatedNode(models.Model):
    """A node of the simulated fleet. Its one label is `pool`."""

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="+")
    name = models.CharField(max_length=253, unique=True)
    pool = models.CharField(max_length=63)
    cpus = models.PositiveIntegerField()
    memory = models.PositiveBigIntegerField()
    gpu_model = models.CharField(max_length=63, blank=True)
    cards = models.PositiveSmallIntegerField()
    broken_cards = models.PositiveSmallIntegerField()
    foreign_cards = models.PositiveSmallIntegerField()
    shares_cards = models.BooleanField()
    available = models.BooleanField()


class HostFolder(Record):
    """A folder of this machine that every local run sees, read-only, at the same path."""

    path = models.CharField(max_length=1024, unique=True)


class CustomEnvironment(Record):
    """An instance admin's. It has an image, requirements or both."""

    name = models.SlugField(max_length=63, unique=True)
    image = models.CharField(max_length=500, blank=True)
    requirements = models.JSONField(default=list)


class ProjectEnvironment(Record):
    """A member's: requirements on one of the installation's environments, or on an image."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="environments")
    name = models.SlugField(max_length=63)
    base = models.CharField(max_length=63, blank=True)
    image = models.CharField(max_length=500, blank=True)
    requirements = models.JSONField(default=list)
    updated_at = models.DateTimeField(auto_now=True)
    updated_by = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "name"], name="project_environment_name")]


class RegistryCredential(Record):
    """Lets a project's pods pull from a private registry. The password is write-only."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="registry_credentials")
    registry = models.CharField(max_length=255)  # a host, with its port if it has one
    username = models.CharField(max_length=255)
    password_ciphertext = models.TextField()

    objects = ProjectOwnedQuerySet.as_manager()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "registry"], name="one_login_per_registry")]
