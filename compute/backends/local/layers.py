"""A replica's Python, as virtualenvs stacked by .pth files.

At the bottom is the environment, shared by all. Above it are the job's own packages, shared within its
organization. On top is an empty one that the replica may write to.
"""

import hashlib
import json
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from django.conf import settings

from compute.backends.local.passthrough import named_files
from compute.backends.local.sandbox import INTERPRETER, Mount, sandboxed, why_no_sandbox
from compute.environments import Environment

BUILDER = Path(__file__).with_name("builder.py")
SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin:/usr/local/sbin:/usr/sbin:/sbin"


@dataclass(frozen=True)
class Layer:
    title: str
    mount: Mount
    requirements: tuple[str, ...]


def layers_for(environment: Environment, pip: Sequence[str] = (), organization_id: str = "") -> list[Layer]:
    # Paths are written into a virtualenv, and they differ with and without the sandbox.
    identity = [str(INTERPRETER), sys.version, why_no_sandbox() is None, environment.requirements]
    mount = Mount(_folder("shared", identity), "/opt/runyard/environment")
    layers = [Layer(f"the environment {environment.name}", mount, environment.requirements or ())]
    if pip:
        mount = Mount(_folder(organization_id, [identity, pip]), "/opt/runyard/packages")
        layers.append(Layer("the packages under pip", mount, tuple(pip)))
    return layers


def _folder(owner: str, identity: object) -> Path:
    digest = hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:24]
    return Path(settings.CACHE_DIR, "environments", owner, digest)


def venv_plan(venv: Mount, below: Sequence[Layer], extra_paths: Sequence[str] = ()) -> dict[str, Any]:
    """What builder.lay_out_venv takes."""
    return {
        "folder": str(venv.host),
        "interpreter": str(INTERPRETER),
        "below": [layer.mount.path for layer in reversed(below)],
        "extra_paths": list(extra_paths),
    }


def build_plan(layers: Sequence[Layer], passed: Mapping[str, str]) -> list[dict[str, Any]]:
    """What builder.build_layers takes. pip runs packages' own code, so it runs in the sandbox too."""
    plans = []
    for height, layer in enumerate(layers):
        below = layers[:height]
        scratch = Mount(layer.mount.host.with_suffix(".scratch"), "/tmp", writable=True)
        script = Mount(BUILDER, "/opt/runyard/builder.py")
        mounts = [Mount(layer.mount.host, layer.mount.inside, writable=True), scratch, script]
        sandbox = sandboxed([*mounts, *(lower.mount for lower in below)], named_files(passed))
        python = f"{layer.mount.path}/bin/python"
        plans.append(
            {
                "title": layer.title,
                "venv": venv_plan(layer.mount, below),
                "scratch": str(scratch.host),
                "command": [*sandbox, python, "-I", script.path, "install", *layer.requirements],
                "env": {**passed, **base_variables(layers[: height + 1], scratch.path, scratch.path)},
            }
        )
    return plans


def base_variables(layers: Sequence[Layer], home: str, scratch: str) -> dict[str, str]:
    def in_each_layer(folder: str) -> str:
        return ":".join(f"{layer.mount.path}/{folder}" for layer in reversed(layers))

    return {
        "PATH": f"{in_each_layer('bin')}:{SYSTEM_PATH}",
        # mpi4py and Jupyter look for what wheels put here under sys.prefix, which is only the top layer.
        "LD_LIBRARY_PATH": in_each_layer("lib"),
        "JUPYTER_PATH": in_each_layer("share/jupyter"),
        "JUPYTER_CONFIG_PATH": in_each_layer("etc/jupyter"),
        "HOME": home,
        "TMPDIR": scratch,
        "LANG": "C.UTF-8",
        "PIP_DISABLE_PIP_VERSION_CHECK": "1",
        "PIP_ROOT_USER_ACTION": "ignore",
        "PIP_NO_INPUT": "1",
    }
