"""Resource groups: their nodes, prices and quotas."""

from dataclasses import dataclass
from typing import Self

from django.db import models

from accounts.models import Organization, Project, Record, User
from compute import scheduler
from compute.models.clusters import Cluster


@dataclass(frozen=True)
class Autoscale:
    """The pool at its largest: so many nodes, each with this much for runs."""

    max_nodes: int
    milli_cpus: int
    memory: int
    gpus: int = 0
    gpu_model: str = ""
    gpu_resource: str = "nvidia.com/gpu"


class ResourceGroupQuerySet(models.QuerySet["ResourceGroup"]):
    def real(self) -> Self:
        return self.exclude(cluster__kind=Cluster.Kind.SIMULATED)

    def visible_to(self, user: User) -> Self:
        if user.is_instance_admin:
            return self.all()
        return self.filter(organizations__in=Organization.objects.visible_to(user)).distinct()


class ResourceGroup(Record):
    class Kind(models.TextChoices):
        RESERVED = "reserved", "Reserved"
        PAY_AS_YOU_GO = "pay_as_you_go", "Pay as you go"

    name = models.SlugField(max_length=63, unique=True)
    cluster = models.ForeignKey(Cluster, models.PROTECT, related_name="groups")
    kind = models.CharField(max_length=20, choices=Kind, default=Kind.RESERVED)
    node_selector = models.JSONField(default=dict, null=True)  # None: only the nodes that are assigned to it
    autoscale_fields = models.JSONField(null=True)  # with them, the cluster chooses the nodes
    organizations = models.ManyToManyField(Organization, related_name="resource_groups")

    objects = ResourceGroupQuerySet.as_manager()

    @property
    def is_priced(self) -> bool:
        return self.kind == self.Kind.PAY_AS_YOU_GO

    @property
    def autoscale(self) -> Autoscale | None:
        return Autoscale(**self.autoscale_fields) if self.autoscale_fields else None


class NodeSetting(models.Model):
    """What an admin has said of one node, and how runs have fared on it."""

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="node_settings")
    name = models.CharField(max_length=253)
    group = models.ForeignKey(ResourceGroup, models.SET_NULL, null=True, related_name="+")  # assigned to
    drained = models.BooleanField(default=False)
    failures = models.PositiveIntegerField(default=0)  # in a row, of its own making
    last_failure = models.TextField(blank=True)
    failed_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["cluster", "name"], name="one_setting_per_node")]


class InstanceType(models.Model):
    """What one replica gets in a pay-as-you-go group."""

    group = models.ForeignKey(ResourceGroup, models.CASCADE, related_name="instance_types")
    name = models.CharField(max_length=63)
    milli_gpus = models.PositiveIntegerField(default=0)
    gpu_type = models.CharField(max_length=100, blank=True)
    milli_cpus = models.PositiveIntegerField(default=0)
    memory = models.PositiveBigIntegerField(default=0)
    price_per_hour = models.DecimalField(max_digits=10, decimal_places=4)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["group", "name"], name="instance_type_name")]

    @property
    def request(self) -> scheduler.Request:
        return scheduler.Request(self.milli_gpus, self.gpu_type or None, self.milli_cpus, self.memory)


class Quota(models.Model):
    group = models.ForeignKey(ResourceGroup, models.CASCADE, related_name="quotas")
    project = models.ForeignKey(Project, models.CASCADE, related_name="+")
    milli_gpus = models.PositiveIntegerField(null=True)
    milli_cpus = models.PositiveIntegerField(null=True)
    may_borrow = models.BooleanField(default=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["group", "project"], name="one_quota_per_project")]

    @property
    def value(self) -> scheduler.Quota:
        return scheduler.Quota(self.milli_gpus, self.milli_cpus, self.may_borrow)
