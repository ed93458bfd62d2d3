from datetime import timedelta
from typing import Any

from django.db import DEFAULT_DB_ALIAS
from django.db.models import Exists, OuterRef, QuerySet
from django.utils.timezone import now

from accounts.access import find
from accounts.credentials import digest_of, new_credential
from accounts.models import ApiToken, Membership, Organization, User
from accounts.prepared import prepared

SHOWN_CHARACTERS = 9
# Every API request would otherwise be a write.
LAST_USE_PRECISION = timedelta(minutes=1)
_TOKEN_FIELDS, _USER_FIELDS = (
    [each.attname for each in model._meta.concrete_fields] for model in (ApiToken, User)
)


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
    for row in _working_token(digest_of(plaintext)):
        token = ApiToken.from_db(DEFAULT_DB_ALIAS, _TOKEN_FIELDS, row[: len(_TOKEN_FIELDS)])
        token.user = User.from_db(DEFAULT_DB_ALIAS, _USER_FIELDS, row[len(_TOKEN_FIELDS) :])
        return token
    return None


@prepared
def _working_token(digest: str) -> QuerySet[ApiToken, Any]:
    belongs = Membership.objects.filter(user=OuterRef("user"), organization=OuterRef("organization"))
    working = ApiToken.objects.filter(Exists(belongs), user__is_active=True, digest=digest)
    return working.values_list(*_TOKEN_FIELDS, *(f"user__{name}" for name in _USER_FIELDS))


def record_use(token: ApiToken) -> None:
    if token.last_used_at is None or token.last_used_at <= now() - LAST_USE_PRECISION:
        ApiToken.objects.filter(pk=token.pk).update(last_used_at=now())


def revoke_token(token: ApiToken, *, actor: User) -> None:
    find(ApiToken.objects.visible_to(actor), "token", pk=token.pk).delete()
