from typing import Self

from django.db import models
from django.db.models import Q

from accounts.models import Organization, Record, User
from jobstore.models.jobs import JobVersion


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


class TemplateQuerySet(models.QuerySet["Template"]):
    def visible_to(self, user: User) -> Self:
        return self.filter(Q(audience=None) | Q(audience__in=Organization.objects.visible_to(user)))

    def search(self, words: str) -> Self:
        found = self
        for word in words.split()[:10]:
            fields = ("slug", "title", "summary", "framework", "hardware")
            found = found.filter(Q(*((f"{field}__icontains", word) for field in fields), _connector=Q.OR))
        return found


class Template(Record):
    slug = models.SlugField(max_length=63, unique=True, allow_unicode=True)
    # Who sees it: one organization or, if empty, the whole installation.
    audience = models.ForeignKey(Organization, models.CASCADE, null=True, related_name="+")
    version = models.ForeignKey(JobVersion, models.PROTECT, related_name="+")
    versions = models.ManyToManyField(JobVersion, related_name="+")  # every one that it has listed
    title = models.CharField(max_length=100)
    summary = models.CharField(max_length=300)
    description = models.TextField()  # Markdown
    publisher = models.CharField(max_length=100)
    tab = models.CharField(max_length=20, choices=Tab)
    category = models.CharField(max_length=20, choices=Category)
    framework = models.CharField(max_length=50)
    hardware = models.CharField(max_length=50)

    objects = TemplateQuerySet.as_manager()
