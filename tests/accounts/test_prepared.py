import pytest

from accounts.models import User
from accounts.prepared import prepared


def users(emails, name):
    found = User.objects.filter(email__in=emails, is_active=True).order_by("email")
    return (found if name is None else found.filter(name=name)).values_list(
        "email", "created_at", "is_active"
    )


@pytest.mark.parametrize("name", [None, "", "%s'\uffff0"])
def test_rows_are_those_of_the_queryset_whatever_the_arguments(db, name):
    emails = [f"{number}@example.com" for number in range(6)]
    User.objects.bulk_create(
        User(email=email, name="%s'\uffff0" * (at % 2), is_active=at != 2) for at, email in enumerate(emails)
    )
    rows = prepared(users)
    for asked in (emails[:3], emails[2:], emails[:0], emails, emails[1:2]):
        assert rows(asked, name) == list(users(asked, name))
    assert rows(emails, name)


def test_query_that_changes_an_argument_is_caught(db):
    with pytest.raises(AssertionError, match="changed an argument"):
        prepared(lambda part: User.objects.filter(email__contains=part).values_list("pk"))("a")
