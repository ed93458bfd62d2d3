"""The variables and paths that a job would get on the platform that it was written for."""

from importlib import import_module

from runs.platforms.scene import Scene, Setup

_MODULES = dict.fromkeys(("tfjob", "pytorchjob", "mpijob"), "kubeflow")


def setup_for(scene: Scene) -> Setup:
    if not (platform := scene.spec.platform):
        return Setup()
    setup: Setup = import_module(f"{__name__}.{_MODULES.get(platform, platform)}").setup(scene)
    return setup
