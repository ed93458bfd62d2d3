from django.db.models import QuerySet

from accounts.access import find, require_instance_admin
from accounts.models import Organization, User
from compute.models import ResourceGroup


def find_group(user: User, name: str) -> ResourceGroup:
    return find(ResourceGroup.objects.visible_to(user).select_related("cluster"), "resource group", name=name)


def all_tenants(user: User) -> QuerySet[Organization]:
    require_instance_admin(user)
    return Organization.objects.tenants().order_by("name")
