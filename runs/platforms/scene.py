from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from jobstore.spec import JobSpec
from runs.frameworks.gang import Gang


@dataclass(frozen=True)
class Scene:
    """One replica, about to start."""

    spec: JobSpec
    run_id: str
    run_number: int
    role: str
    command: str
    gang: Gang
    read_code: Callable[[str], str | None]  # a small file of the code by its path; None if there is none


@dataclass(frozen=True)
class Setup:
    """What its home platform would give it."""

    env: Mapping[str, str] = field(default_factory=dict)  # over the framework's, under the job's own
    command: str | None = None  # in place of the role's
    bootstrap: str | None = None  # in place of the job's
    # Text by path, written before the bootstrap. A path is under /opt/ml, or relative to the code.
    files: Mapping[str, str] = field(default_factory=dict)
