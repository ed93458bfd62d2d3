from django.db import transaction
from django.db.models import Q

from accounts.access import find, has_role, require_role
from accounts.errors import Conflict
from accounts.models import ApiToken, Invitation, Membership, Organization, Role, User


def lock_organization(organization_id: str) -> None:
    """Until the transaction ends. Otherwise two admins could each remove the other at once."""
    Organization.objects.select_for_update().get(pk=organization_id)


@transaction.atomic
def change_role(membership: Membership, role: Role, *, actor: User) -> Membership:
    membership = _locked_for(actor, membership)
    if role != Role.ADMIN:
        _keep_an_admin(membership)
    membership.role = role
    membership.save(update_fields=["role"])
    _withdraw_invitations(membership)
    return membership


@transaction.atomic
def remove_member(membership: Membership, *, actor: User) -> None:
    """Whoever is removed from an organization also loses their roles in its projects."""
    membership = _locked_for(actor, membership)
    _keep_an_admin(membership)
    here = Q(organization_id=membership.organization_id)
    in_scope = Q(project_id=membership.project_id) if membership.project_id else here
    Membership.objects.filter(in_scope, user=membership.user).delete()
    Invitation.objects.filter(in_scope, email=membership.user.email).delete()
    _withdraw_invitations(membership)
    if not Membership.objects.filter(here, user=membership.user).exists():
        ApiToken.objects.filter(here, user=membership.user).delete()


def _locked_for(actor: User, membership: Membership) -> Membership:
    lock_organization(membership.organization_id)
    require_role(actor, membership.scope, Role.ADMIN)
    current: Membership = find(Membership.objects.all(), "member", pk=membership.pk)
    return current


def _keep_an_admin(leaving: Membership) -> None:
    admins = Membership.objects.organization_admins().filter(organization_id=leaving.organization_id)
    if list(admins[:2]) == [leaving]:
        raise Conflict.because(
            f"{leaving.user} is the last admin of {leaving.organization}.",
            cure="Make someone else an admin first.",
        )


def _withdraw_invitations(changed: Membership) -> None:
    """A former admin may have kept the links that they made, and could come back in by one."""
    for invitation in Invitation.objects.filter(invited_by=changed.user, organization=changed.organization):
        if not has_role(changed.user, invitation.scope, Role.ADMIN):
            invitation.delete()
