"""Who may see and set a group's quotas, and how much of each is in use."""

from collections import Counter
from dataclasses import dataclass

from django.db.models import QuerySet

from accounts.access import has_role
from accounts.errors import Forbidden
from accounts.models import Project, Role, User
from compute.models import Quota, ResourceGroup, Usage


@dataclass(frozen=True)
class QuotaUse:
    quota: Quota
    milli_gpus: int
    milli_cpus: int

    @property
    def borrowed_milli_gpus(self) -> int:
        return _above(self.milli_gpus, self.quota.milli_gpus)

    @property
    def borrowed_milli_cpus(self) -> int:
        return _above(self.milli_cpus, self.quota.milli_cpus)


def _above(used: int, quota: int | None) -> int:
    return 0 if quota is None else max(0, used - quota)


def may_set_quotas(user: User, group: ResourceGroup) -> bool:
    if user.is_instance_admin:
        return True
    organizations = list(group.organizations.all()[:2])
    return not group.is_priced and len(organizations) == 1 and has_role(user, organizations[0], Role.ADMIN)


def require_quota_admin(user: User, group: ResourceGroup) -> None:
    if not may_set_quotas(user, group):
        raise Forbidden.because(
            "Quotas are set by an instance admin or, in a reserved group that only one organization may use,"
            " by that organization's admins."
        )


def projects_in(group: ResourceGroup, user: User) -> QuerySet[Project]:
    """Those that may use the group, and whose quotas the user may see."""
    projects = Project.objects.all() if user.is_instance_admin else Project.objects.visible_to(user)
    granted = projects.filter(organization__resource_groups=group).select_related("organization")
    return granted.order_by("organization__slug", "slug")


def quotas_in(group: ResourceGroup, user: User) -> QuerySet[Quota]:
    quotas = group.quotas.filter(project__in=projects_in(group, user)).select_related("project__organization")
    return quotas.order_by("project__organization__slug", "project__slug")


def with_use(group: ResourceGroup, quotas: list[Quota]) -> list[QuotaUse]:
    live = Usage.objects.filter(group=group, ended_at=None, project__in=[each.project_id for each in quotas])
    gpus: Counter[str] = Counter()
    cpus: Counter[str] = Counter()
    for usage in live.only("project", "requests"):
        for request in usage.replica_requests:
            gpus[str(usage.project_id)] += request.milli_gpus
            cpus[str(usage.project_id)] += request.milli_cpus
    return [QuotaUse(quota, gpus[quota.project_id], cpus[quota.project_id]) for quota in quotas]
