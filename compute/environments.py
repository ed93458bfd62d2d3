"""Named runtimes: an image for Kubernetes, and requirements for this machine."""

from dataclasses import dataclass, replace
from functools import cache

from django.conf import settings

from accounts.errors import Refused
from compute.models import CustomEnvironment

BASE = "python"
_IMAGES = {
    BASE: "docker.io/library/python:3.12-slim",
    "pytorch": "docker.io/pytorch/pytorch:2.13.0-cuda13.0-cudnn9-runtime",
}


@dataclass(frozen=True)
class Environment:
    name: str
    requirements: tuple[str, ...] | None = ()  # None if it is an image and nothing else
    image: str = ""
    image_lacks_requirements: bool = False  # so each pod installs them as it starts
    built_in: bool = False


@cache
def built_in() -> dict[str, Environment]:
    """The requirement files ship beside the templates."""
    pins: dict[str, tuple[str, ...]] = {BASE: ()}
    for path in sorted((settings.TRAINING_TEMPLATES / "environments").glob("*.txt")):
        lines = (line.strip() for line in path.read_text().splitlines())
        pins[path.stem] = tuple(line for line in lines if line and line[0] != "#")
    return {name: Environment(name, pins[name], _IMAGES.get(name, ""), built_in=True) for name in pins}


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


def find_environment(name: str) -> Environment:
    known = environments()
    if name not in known:
        raise Refused.because(
            f"There is no environment named {name!r}.",
            field="environment",
            cure=f"Choose one of {', '.join(known)}, and add packages under pip.",
        )
    return known[name]
