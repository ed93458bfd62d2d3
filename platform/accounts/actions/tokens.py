from datetime import timedelta

from django.db.models import Exists, OuterRef
from django.utils.timezone import now

from accounts.access import find
from accounts.credentials import digest_of, new_credential
from accounts.models import ApiToken, Membership, Organization, User

SHOWN_CHARACTERS = 9
# Every API request would otherwise be a write.
LAST_USE_PRECISION = timedelta(minutes=1)


def create_token(user: User, organization: Organization, name: str) -> tuple[ApiToken, str]:
    """Returns the plaintext too, which is never available again."""
    find(Organization.objects.visible_to(user), "organization", pk=organization.pk)
    plaintext = f"ry_{new_credential()}"
    token = ApiToken.objects.create(
        user=user,
        organization=organization,
        name=name,
        prefix=plaintext[:SHOWN_CHARACTERS],
        digest=digest_of(plaintext),
    )
    return token, plaintext


def find_token(plaintext: str) -> ApiToken | None:
    """Only a token that works: its user is active and still in its organization."""
    belongs = Membership.objects.filter(user=OuterRef("user"), organization=OuterRef("organization"))
    working = ApiToken.objects.filter(Exists(belongs), user__is_active=True)
    return working.select_related("user").filter(digest=digest_of(plaintext)).first()


def record_use(token: ApiToken) -> None:
    if token.last_used_at is None or token.last_used_at <= now() - LAST_USE_PRECISION:
        ApiToken.objects.filter(pk=token.pk).update(last_used_at=now())


def revoke_token(token: ApiToken, *, actor: User) -> None:
    find(ApiToken.objects.visible_to(actor), "token", pk=token.pk).delete()
