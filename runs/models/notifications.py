"""Who is told of what befalls runs, and each message on its way."""

import json
from datetime import datetime
from typing import Any, Self

from django.db import models
from django.db.models import Q
from django.utils import timezone

from accounts.models import Organization, Project, Record, User


class Topic(models.TextChoices):
    ENDED = "ended", "A run ends"
    STALLED = "stalled", "A run stalls"
    NAN_LOSS = "nan_loss", "A loss is NaN or infinite"


class Subscription(Record):
    """A project's webhook, for all its runs, or a person's e-mail, for their own in one organization."""

    project = models.ForeignKey(Project, models.CASCADE, null=True, related_name="webhooks")
    user = models.ForeignKey(User, models.CASCADE, null=True, related_name="+", db_index=False)
    organization = models.ForeignKey(Organization, models.CASCADE, null=True, related_name="+")
    topics = models.JSONField(default=list)
    name = models.CharField(max_length=63, blank=True)
    url = models.CharField(max_length=1000, blank=True)
    secret_ciphertext = models.TextField(blank=True)

    due_at = models.DateTimeField(default=timezone.now)  # the end of its lease, or of its pause
    lease = models.UUIDField(null=True)
    failures = models.IntegerField(default=0)  # in a row
    delivered_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["project", "name"], name="webhook_name"),
            models.UniqueConstraint(fields=["user", "organization"], name="one_mail_choice"),
            models.CheckConstraint(
                condition=Q(project__isnull=False, user=None) | Q(project=None, user__isnull=False),
                name="webhook_or_mail",
            ),
        ]

    @property
    def is_mail(self) -> bool:
        return self.user_id is not None

    @property
    def state(self) -> str:
        return "failing" if self.failures else "working" if self.delivered_at else "unused"


class DeliveryQuerySet(models.QuerySet["Delivery"]):
    def waiting_tests(self) -> Self:
        return self.filter(topic=Delivery.TEST, due_at__isnull=False)


class Delivery(Record):
    TEST = "test"

    # With a constraint, deleting a webhook just as a run ends would roll that ending back.
    subscription = models.ForeignKey(
        Subscription, models.CASCADE, related_name="deliveries", db_constraint=False, db_index=False
    )
    topic = models.CharField(max_length=10)  # a Topic, or TEST
    body = models.TextField()  # JSON, the same at each try
    due_at = models.DateTimeField(null=True, default=timezone.now)  # null once delivered or given up
    tries = models.IntegerField(default=0)
    error = models.TextField(blank=True)  # of the last try
    delivered_at = models.DateTimeField(null=True)

    objects = DeliveryQuerySet.as_manager()

    class Meta:
        indexes = [
            models.Index(fields=["subscription", "-created_at"], name="deliveries_newest_first"),
            models.Index(fields=["created_at"], name="deliveries_by_age"),
            models.Index(fields=["due_at"], condition=Q(due_at__isnull=False), name="deliveries_due"),
        ]

    @property
    def state(self) -> str:
        if self.due_at:
            return "retrying" if self.tries else "waiting"
        return "delivered" if self.delivered_at else "failed"

    @property
    def retry_at(self) -> datetime | None:
        return max(self.due_at, self.subscription.due_at) if self.due_at and self.tries else None

    @property
    def data(self) -> dict[str, Any]:
        return dict(json.loads(self.body)["data"])
