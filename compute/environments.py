"""Named runtimes. The built-in ones are the requirement files that ship beside the templates."""

from dataclasses import dataclass
from functools import cache

from django.conf import settings

from accounts.errors import Refused


@dataclass(frozen=True)
class Environment:
    name: str
    requirements: tuple[str, ...] = ()


@cache
def environments() -> dict[str, Environment]:
    found = {"python": Environment("python")}
    for path in sorted((settings.TRAINING_TEMPLATES / "environments").glob("*.txt")):
        lines = (line.strip() for line in path.read_text().splitlines())
        found[path.stem] = Environment(path.stem, tuple(line for line in lines if line and line[0] != "#"))
    return found


def find_environment(name: str) -> Environment:
    if name not in environments():
        raise Refused.because(
            f"There is no environment named {name!r}.",
            field="environment",
            cure=f"Choose one of {', '.join(environments())}, and add packages under pip.",
        )
    return environments()[name]
