from typing import Self

from django.db import models
from django.db.models import Q

from accounts.models import Organization, Project, Record, User
from jobstore.models.jobs import HasSpec, Job, JobVersion
from storage.models import Snapshot


class Tab(models.TextChoices):
    TRAIN = "train"
    FEDERATE = "federate"


class Category(models.TextChoices):
    GENERAL = "general"
    SINGLE_GPU = "single-gpu", "Single GPU"
    DISTRIBUTED = "distributed"
    CROSS_CLOUD = "cross-cloud", "Cross-cloud"
    CROSS_SILO = "cross-silo", "Cross-silo"
    WEB_BASED = "web-based", "Web-based"
    SMARTPHONE_BASED = "smartphone-based", "Smartphone-based"


CATEGORIES = {
    Tab.TRAIN: (Category.GENERAL, Category.SINGLE_GPU, Category.DISTRIBUTED, Category.CROSS_CLOUD),
    Tab.FEDERATE: (Category.CROSS_SILO, Category.WEB_BASED, Category.SMARTPHONE_BASED),
}


class Audience(models.TextChoices):
    ORGANIZATION = "organization"
    INSTALLATION = "installation"


class Hardware(models.TextChoices):
    """Each is a word to look for in a template's `hardware`."""

    CPU = "cpu", "CPU"
    GPU = "gpu", "GPU"
    NODES = "nodes", "Several nodes"


class TemplateQuerySet(models.QuerySet["Template"]):
    def visible_to(self, user: User) -> Self:
        listed = self.filter(withdrawn_at=None)
        return listed.filter(Q(audience=None) | Q(audience__in=Organization.objects.visible_to(user)))

    def narrowed(self, *, framework: str = "", hardware: str = "", publisher: str = "") -> Self:
        wanted = {
            "framework__iexact": framework,
            "hardware__icontains": hardware,
            "publisher__iexact": publisher,
        }
        return self.filter(**{lookup: value for lookup, value in wanted.items() if value})

    def search(self, words: str) -> Self:
        found = self
        for word in words.split()[:10]:
            fields = ("slug", "title", "summary", "framework", "hardware", "publisher")
            found = found.filter(Q(*((f"{field}__icontains", word) for field in fields), _connector=Q.OR))
        return found


class Template(Record):
    """Its versions are the store's own copies, so nothing done to the publisher's job reaches them."""

    slug = models.CharField(max_length=100, unique=True)
    # Who sees it: one organization or, if empty, the whole installation.
    audience = models.ForeignKey(Organization, models.CASCADE, null=True, related_name="+")
    version = models.ForeignKey(JobVersion, models.PROTECT, related_name="+")
    versions = models.ManyToManyField(JobVersion, related_name="+")  # all that its audience may see
    title = models.CharField(max_length=100)
    summary = models.CharField(max_length=300)
    description = models.TextField()  # Markdown
    publisher = models.CharField(max_length=100)
    tab = models.CharField(max_length=20, choices=Tab)
    category = models.CharField(max_length=20, choices=Category)
    framework = models.CharField(max_length=50)
    hardware = models.CharField(max_length=50)
    # Where it is published from, which its audience is never told. A built-in one has neither.
    project = models.ForeignKey(Project, models.SET_NULL, null=True, related_name="+")
    job = models.OneToOneField(Job, models.SET_NULL, null=True, related_name="published_as")
    withdrawn_at = models.DateTimeField(null=True)

    objects = TemplateQuerySet.as_manager()

    @property
    def audience_kind(self) -> Audience:
        return Audience.ORGANIZATION if self.audience_id else Audience.INSTALLATION


class Review(HasSpec, Record):
    """A request to list this content for the whole installation. Only the decision is ever written again."""

    class State(models.TextChoices):
        PENDING = "pending"
        APPROVED = "approved"
        REJECTED = "rejected"
        CANCELLED = "cancelled"  # by a later publication, or a withdrawal

    template = models.ForeignKey(Template, models.CASCADE, related_name="reviews")
    snapshot = models.ForeignKey(Snapshot, models.PROTECT, related_name="+")
    title = models.CharField(max_length=100)
    category = models.CharField(max_length=20, choices=Category)
    description = models.TextField()
    warnings = models.JSONField(default=list)
    requested_by = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")

    state = models.CharField(max_length=10, choices=State, default=State.PENDING)
    note = models.TextField(blank=True)
    decided_by = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    decided_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["template"], condition=Q(state="pending"), name="one_pending_review"
            )
        ]
