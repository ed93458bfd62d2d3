"""How a run's replicas find each other, and which of them decide its success: a module for each framework."""

from importlib import import_module

from jobstore.spec import JobSpec
from runs.frameworks.framework import Framework


def framework_of(spec: JobSpec) -> Framework:
    if spec.framework == "none":
        return Framework()
    framework: Framework = import_module(f"{__name__}.{spec.framework}").FRAMEWORK
    return framework
