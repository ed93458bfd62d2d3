"""Named runtimes: an image for Kubernetes, and requirements for this machine."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

from django.conf import settings
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from accounts.errors import Refused
from accounts.models import Project
from compute.models import CustomEnvironment

BASE = "python"
_IMAGES = {
    BASE: "docker.io/library/python:3.12-slim",
    "pytorch": "docker.io/pytorch/pytorch:2.13.0-cuda13.0-cudnn9-runtime",
    "nemo": "nvcr.io/nvidia/nemo:25.11",
}


@dataclass(frozen=True)
class Environment:
    name: str
    requirements: tuple[str, ...] | None = ()  # None if it is an image and nothing else
    image: str = ""
    image_lacks_requirements: bool = False  # so each pod installs them as it starts
    built_in: bool = False
    # A project's own. Members chose them, so they are installed as a job's are, never where all share them.
    packages: tuple[str, ...] = ()

    def packages_with(self, pip: Sequence[str]) -> tuple[str, ...]:
        """Where a job names one of them too, the job's version holds."""
        named = set(map(_package_of, pip)) if self.packages else set()
        return (*(each for each in self.packages if _package_of(each) not in named), *pip)


def _package_of(requirement: str) -> str:
    return canonicalize_name(Requirement(requirement).name)


@cache
def built_in() -> dict[str, Environment]:
    """The requirement files ship beside the templates. One with no such file is an image alone."""
    pins: dict[str, tuple[str, ...]] = {BASE: ()}
    for path in sorted((settings.TRAINING_TEMPLATES / "environments").glob("*.txt")):
        lines = (line.strip() for line in path.read_text().splitlines())
        pins[path.stem] = tuple(line for line in lines if line and line[0] != "#")
    return {
        name: Environment(name, pins.get(name), _IMAGES.get(name, ""), built_in=True)
        for name in (*pins, *_IMAGES)
    }


def environments() -> dict[str, Environment]:
    """An admin's own replaces a built-in one of its name, and keeps its requirements if it has none."""
    found = dict(built_in())
    for custom in CustomEnvironment.objects.order_by("name"):
        inherited = found[custom.name].requirements if custom.name in found else None
        found[custom.name] = Environment(custom.name, tuple(custom.requirements) or inherited, custom.image)
    base_image = found[BASE].image or _IMAGES[BASE]
    return {
        name: each if each.image else replace(each, image=base_image, image_lacks_requirements=True)
        for name, each in found.items()
    }


def environments_of(project: Project) -> dict[str, Environment]:
    """Its own wins over one that an admin gave the same name later, so that its jobs run as before."""
    shared = environments()
    own = {
        each.name: replace(
            shared[each.base] if each.base else Environment("", None, each.image),
            name=each.name,
            built_in=False,
            packages=tuple(each.requirements),
        )
        for each in project.environments.order_by("name")
        if each.image or each.base in shared
    }
    return shared | own


def find_environment(name: str, project: Project | None = None) -> Environment:
    known = environments_of(project) if project else environments()
    if name not in known:
        raise Refused.because(
            f"There is no environment named {name!r}.",
            field="environment",
            cure=f"Choose one of {', '.join(known)}, and add packages under pip.",
        )
    return known[name]
