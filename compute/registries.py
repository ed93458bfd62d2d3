"""Which of a project's logins an image needs."""

from accounts.encryption import decrypt
from compute.backends.base import RegistryLogin
from compute.models import RegistryCredential

DOCKER_HUB = "docker.io"
# The kubelet looks Docker Hub's logins up under its old address.
_KUBELET_NAMES = {DOCKER_HUB: "https://index.docker.io/v1/"}


def registry_of(image: str) -> str:
    first, slash, _ = image.partition("/")
    is_host = slash and (first == "localhost" or "." in first or ":" in first)
    return first.lower() if is_host and first != f"index.{DOCKER_HUB}" else DOCKER_HUB


def logins_for(project_id: str, image: str) -> tuple[RegistryLogin, ...]:
    stored = RegistryCredential.objects.filter(project_id=project_id, registry=registry_of(image))
    return tuple(
        RegistryLogin(
            _KUBELET_NAMES.get(each.registry, each.registry),
            each.username,
            decrypt(each.password_ciphertext, f"The login for {each.registry}"),
        )
        for each in stored
    )
