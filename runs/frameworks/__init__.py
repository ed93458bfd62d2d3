"""How a run's replicas find each other: for each framework, the variables that its launcher reads."""

from collections.abc import Callable

from runs.frameworks import pytorch
from runs.frameworks.gang import Gang

FRAMEWORKS: dict[str, Callable[[Gang], dict[str, str]]] = {
    "none": lambda gang: {},
    "pytorch": pytorch.variables,
}
