from typing import Self

from django.contrib.auth.base_user import AbstractBaseUser
from django.db import models
from django.db.models import Case, Exists, OuterRef, Q, Subquery, When
from django.utils.timezone import now

from accounts.ids import ID_LENGTH, new_id

# Owns the built-in templates. It has no members and is no tenant.
BUILTIN_ORGANIZATION_ID = "builtin"


class Role(models.TextChoices):
    """In rising order: each may do all that the ones before it may."""

    VIEWER = "viewer"
    MEMBER = "member"
    ADMIN = "admin"

    def includes(self, other: "Role") -> bool:
        order = list(Role)
        return order.index(self) >= order.index(other)


class Record(models.Model):
    """Anything with an address. Its id reveals nothing about other tenants' activity."""

    id = models.CharField(primary_key=True, max_length=ID_LENGTH, default=new_id, editable=False)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        abstract = True


class User(AbstractBaseUser, Record):
    email = models.EmailField(unique=True)  # in lower case
    name = models.CharField(max_length=100, blank=True)
    is_instance_admin = models.BooleanField(default=False)
    is_active = models.BooleanField(default=True)

    USERNAME_FIELD = "email"

    # Set for the length of a request that came with an API token, which opens one organization only.
    token_organization_id: str | None = None

    def __str__(self) -> str:
        return self.name or self.email


class GrantQuerySet(models.QuerySet):
    """Memberships and invitations: each is for one project or, with none, for a whole organization."""

    def visible_to(self, user: User) -> Self:
        organization_wide = Q(project=None, organization__in=Organization.objects.visible_to(user))
        return self.filter(organization_wide | Q(project__in=Project.objects.visible_to(user)))

    def covering(self, project: "Project") -> Self:
        return self.filter(Q(project=None) | Q(project=project), organization_id=project.organization_id)


class InvitationQuerySet(GrantQuerySet):
    def pending(self) -> Self:
        return self.filter(expires_at__gt=now())


class MembershipQuerySet(GrantQuerySet):
    def organization_admins(self) -> Self:
        return self.filter(project=None, role=Role.ADMIN, user__is_active=True)

    def held_by(self, user: User) -> Self:
        held = self.filter(user=user)
        return held.filter(organization_id=user.token_organization_id) if user.token_organization_id else held


class OrganizationQuerySet(models.QuerySet["Organization"]):
    def visible_to(self, user: User) -> Self:
        return self.filter(pk__in=Membership.objects.held_by(user).values("organization"))

    def tenants(self) -> Self:
        return self.exclude(pk=BUILTIN_ORGANIZATION_ID)

    def with_has_admin(self) -> Self:
        admins = Membership.objects.organization_admins().filter(organization=OuterRef("pk"))
        return self.annotate(has_admin=Exists(admins))


class Organization(Record):
    name = models.CharField(max_length=100)
    slug = models.SlugField(max_length=63, unique=True, allow_unicode=True)

    objects = OrganizationQuerySet.as_manager()

    def __str__(self) -> str:
        return self.name


class ProjectQuerySet(models.QuerySet["Project"]):
    def visible_to(self, user: User) -> Self:
        return self.filter(Exists(_covering_outer_project(user)))

    def with_role_of(self, user: User) -> Self:
        """Adds `role`, the highest that the user holds in each project."""
        rank = Case(*(When(role=role, then=rank) for rank, role in enumerate(Role)))
        return self.annotate(
            role=Subquery(_covering_outer_project(user).order_by(rank.desc()).values("role")[:1])
        )


def _covering_outer_project(user: User) -> MembershipQuerySet:
    return Membership.objects.held_by(user).filter(
        Q(project=None) | Q(project=OuterRef("pk")), organization=OuterRef("organization")
    )


class Project(Record):
    organization = models.ForeignKey(Organization, models.CASCADE, related_name="projects")
    name = models.CharField(max_length=100)
    slug = models.SlugField(max_length=63, allow_unicode=True)

    objects = ProjectQuerySet.as_manager()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["organization", "slug"], name="project_slug")]

    def __str__(self) -> str:
        return self.name

    @property
    def path(self) -> str:
        """How the API and the CLI name a project."""
        return f"{self.organization.slug}/{self.slug}"


class ProjectOwnedQuerySet(models.QuerySet):
    def visible_to(self, user: User) -> Self:
        return self.filter(project__in=Project.objects.visible_to(user))


class Membership(Record):
    """A role in one project or, with no project, in the organization and all its projects."""

    user = models.ForeignKey(User, models.CASCADE, related_name="memberships")
    organization = models.ForeignKey(Organization, models.CASCADE, related_name="memberships")
    project = models.ForeignKey(Project, models.CASCADE, null=True, related_name="memberships")
    role = models.CharField(max_length=10, choices=Role)

    objects = MembershipQuerySet.as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["user", "project"], name="one_role_per_project"),
            models.UniqueConstraint(
                fields=["user", "organization"], condition=Q(project=None), name="one_role_per_organization"
            ),
        ]

    @property
    def scope(self) -> Project | Organization:
        return self.project or self.organization


class Invitation(Record):
    organization = models.ForeignKey(Organization, models.CASCADE, related_name="invitations")
    project = models.ForeignKey(Project, models.CASCADE, null=True, related_name="invitations")
    role = models.CharField(max_length=10, choices=Role)
    email = models.EmailField()
    digest = models.CharField(max_length=64, unique=True)
    invited_by = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    expires_at = models.DateTimeField()

    objects = InvitationQuerySet.as_manager()

    @property
    def scope(self) -> Project | Organization:
        return self.project or self.organization


class SignInLink(Record):
    """Signs its user in once, without a password. Only the server's own commands make these."""

    user = models.ForeignKey(User, models.CASCADE, related_name="+")
    digest = models.CharField(max_length=64, unique=True)
    expires_at = models.DateTimeField()


class ApiTokenQuerySet(models.QuerySet["ApiToken"]):
    def visible_to(self, user: User) -> Self:
        return self.filter(user=user, organization__in=Organization.objects.visible_to(user))


class ApiToken(Record):
    user = models.ForeignKey(User, models.CASCADE, related_name="tokens")
    organization = models.ForeignKey(Organization, models.CASCADE, related_name="tokens")
    name = models.CharField(max_length=100)
    prefix = models.CharField(max_length=12)  # enough for its owner to recognise it
    digest = models.CharField(max_length=64, unique=True)
    last_used_at = models.DateTimeField(null=True)

    objects = ApiTokenQuerySet.as_manager()


class Secret(Record):
    project = models.ForeignKey(Project, models.CASCADE, related_name="secrets")
    name = models.CharField(max_length=128)
    ciphertext = models.TextField()
    updated_at = models.DateTimeField(auto_now=True)
    updated_by = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")

    objects = ProjectOwnedQuerySet.as_manager()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "name"], name="secret_name")]
