from datetime import timedelta

from django.db.models import Exists, OuterRef
from django.utils.timezone import now

from accounts.credentials import digest_of, new_credential
from accounts.errors import NotFound
from accounts.models import ApiToken, Membership, Organization, User

SHOWN_CHARACTERS = 9
# Every API request would otherwise be a write.
LAST_USE_PRECISION = timedelta(minutes=1)


def create_token(user: User, organization: Organization, name: str) -> tuple[ApiToken, str]:
    """Returns the plaintext too, which is never available again."""
    if not Organization.objects.visible_to(user).filter(pk=organization.pk).exists():
        raise NotFound.because("There is no such organization, or you cannot see it.", field="organization")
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
    if token.user_id != actor.pk:
        raise NotFound.because("There is no such token, or you cannot see it.")
    token.delete()
