"""What a job would get on the platform that it was written for, laid over what its framework gives.

A platform's module has `setup(scene) -> Setup`. To replace the framework's rule it may also have
`success(spec) -> Success | None`.
"""

from dataclasses import replace
from importlib import import_module
from types import ModuleType

from jobstore.spec import JobSpec
from runs.frameworks import framework_of
from runs.frameworks.scene import Scene, Setup
from runs.frameworks.success import Success

_MODULES = dict.fromkeys(("tfjob", "pytorchjob"), "kubeflow")


def setup_for(scene: Scene) -> Setup:
    """The platform's alone."""
    module = _module_of(scene.spec)
    setup: Setup = module.setup(scene) if module else Setup()
    return setup


def whole_setup(scene: Scene) -> Setup:
    platform = setup_for(scene)
    command = platform.command or scene.command
    framework = framework_of(scene.spec).setup(replace(scene, command=command))
    return Setup(
        env={**framework.env, **platform.env},
        command=framework.command or command,
        bootstrap=platform.bootstrap or framework.bootstrap or scene.spec.bootstrap,
        files={**framework.files, **platform.files},
        secrets={**framework.secrets, **platform.secrets},
    )


def success_of(spec: JobSpec) -> Success:
    own_rule = getattr(_module_of(spec), "success", None)
    return (own_rule and own_rule(spec)) or framework_of(spec).success(spec)


def _module_of(spec: JobSpec) -> ModuleType | None:
    name = spec.platform
    return import_module(f"{__name__}.{_MODULES.get(name, name)}") if name else None
