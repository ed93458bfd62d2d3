import pytest
from django.core.cache import cache

from accounts.models import Membership, Project, Role, User


@pytest.fixture(autouse=True)
def _forget_sign_in_attempts():
    cache.clear()


@pytest.fixture
def sibling_project(organization):
    return Project.objects.create(organization=organization, name="Language", slug="language")


@pytest.fixture
def project_admin(project):
    """An admin of `project` with no role in its organization."""
    user = User.objects.create(email="lead@example.com")
    Membership.objects.create(user=user, organization=project.organization, project=project, role=Role.ADMIN)
    return user
