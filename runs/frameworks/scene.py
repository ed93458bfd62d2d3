from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from jobstore.spec import JobSpec
from runs.frameworks.gang import Gang

IDLE = (
    "while sleep 3600; do :; done"  # for a replica that only lends its node; not every sleep takes infinity
)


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
    attempt_key: str = field(default="", repr=False)  # secret, in hex; the same for all replicas


@dataclass(frozen=True)
class Setup:
    """What its framework, or its home platform, gives it."""

    env: Mapping[str, str] = field(default_factory=dict)  # under the job's own
    command: str | None = None  # in place of the scene's
    bootstrap: str | None = None  # in place of the job's
    # Text by path, written before the bootstrap. A path is under /opt/ml, or relative to the code.
    files: Mapping[str, str] = field(default_factory=dict)
    secrets: Mapping[str, str] = field(default_factory=dict, repr=False)  # variables that the log masks
