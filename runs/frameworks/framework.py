from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from accounts.errors import Problem
from jobstore.spec import JobSpec
from runs.frameworks.scene import Scene, Setup
from runs.frameworks.success import Success, every_replica


@dataclass(frozen=True)
class Framework:
    """A module of this package, named as in job files, has one of these as FRAMEWORK."""

    # The scene's command has been through the job's platform already, whose variables win over these.
    setup: Callable[[Scene], Setup] = lambda scene: Setup()
    problems: Callable[[JobSpec], Iterable[Problem]] = lambda spec: ()  # for which a launch is refused
    ports: Callable[[JobSpec], int] = lambda spec: 1  # how many it uses, counting up from the gang's port
    success: Callable[[JobSpec], Success] = every_replica


def role_problems(spec: JobSpec, *, single: tuple[str, ...], several: tuple[str, ...]) -> Iterator[Problem]:
    """For a framework that knows only these roles."""
    for name, role in spec.roles.items():
        if name not in (*single, *several):
            cure = f"Name it one of: {', '.join((*single, *several))}."
            yield Problem(f"The framework {spec.framework} has no role {name}.", f"roles.{name}", cure)
        elif name in single and role.replicas > 1:
            cure = f"Give the other replicas the role {several[0]}."
            yield Problem(f"A run has one {name}, not {role.replicas}.", f"roles.{name}.replicas", cure)
