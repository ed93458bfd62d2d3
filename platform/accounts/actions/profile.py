"""A person's own account."""

from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.db import IntegrityError, transaction

from accounts.errors import Conflict, Forbidden, Problem, Refused
from accounts.models import User


def update_profile(user: User, *, name: str, email: str, current_password: str = "") -> None:
    email = email.lower()
    if email != user.email:
        _require_owner(user, current_password)
    try:
        with transaction.atomic():
            User.objects.filter(pk=user.pk).update(name=name, email=email)
    except IntegrityError:
        raise Conflict.because("Another account has this address.", field="email") from None
    user.name, user.email = name, email


def change_password(user: User, password: str, *, current_password: str = "") -> None:
    """Ends the user's sign-ins, since each is tied to the password's hash. Tokens keep working."""
    _require_owner(user, current_password)
    require_good_password(password)
    user.set_password(password)
    user.save(update_fields=["password"])


def require_good_password(password: str) -> None:
    try:
        validate_password(password)
    except ValidationError as error:
        raise Refused(Problem(message, "password") for message in error.messages) from None


def _require_owner(user: User, current_password: str) -> None:
    """A token opens one organization, so it alone must not change what opens them all."""
    if user.has_usable_password():
        if not user.check_password(current_password):
            message = "This is not your password." if current_password else "This change needs your password."
            raise Refused.because(message, field="current_password")
    elif user.token_organization_id:
        raise Forbidden.because("A token alone cannot change how you sign in.", cure="Use the Account page.")
