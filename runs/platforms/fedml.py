"""FedML: the configuration as a file and as variables, and a job script that stops at its first failure."""

import re
import shlex

from accounts.errors import Refused
from jobstore.spec.foreign.fedml import SERVER_ROLE
from jobstore.spec.foreign.fedml_config import CONFIG_PATH, leaves, reference_to
from jobstore.spec.foreign.yaml_1_1 import dump_as_spelt, has_content, typed
from jobstore.spec.yaml_reader import read_documents
from runs.frameworks.scene import Scene, Setup

_VARIABLE = re.compile(r"\$(?:\{(FEDML_\w+)\}|(FEDML_\w+))")
_LONGEST_COMMAND = 120_000  # Linux takes no argument above 128 KiB
# Secrets reach only the replica, so it is there that they go back into the file.
_FILL_IN_SECRETS = """\
import json, os, pathlib, sys
file = pathlib.Path(sys.argv[1])
text = file.read_text("utf-8")
for name in sys.argv[2:]:
    text = text.replace('"${%s}"' % name, json.dumps(os.environ[name], ensure_ascii=False))
file.write_text(text, "utf-8")
"""


def setup(scene: Scene) -> Setup:
    spec = scene.spec
    own_text, overlay_text = scene.read_code(CONFIG_PATH) or "", spec.fedml_config or ""
    own, overlay = _sections(own_text), _sections(overlay_text)
    config = (own or {}) | (overlay or {})
    files, notice = {}, ""
    if own is None or overlay is None:  # beyond our reader; for PyYAML the last of two sections wins
        files[CONFIG_PATH] = f"{own_text}\n{overlay_text}"
        notice = (
            f"echo 'Runyard cannot read all of {CONFIG_PATH}, so FEDML_ENV_ variables are missing.' >&2; "
        )
    elif overlay:
        files[CONFIG_PATH] = dump_as_spelt(config)
    in_text = {**dict(leaves(config)), **_node_variables(scene)}
    in_text = {name: spec.env.get(name, value) for name, value in in_text.items() if name not in spec.secrets}
    command = _substituted(scene.command, in_text)
    if hidden := [name for name in spec.secrets if reference_to(name) in overlay_text]:
        arguments = shlex.join(["-c", _FILL_IN_SECRETS, CONFIG_PATH, *hidden])
        command = f'"$(command -v python3 || command -v python)" {arguments}\n{command}'
    return Setup(
        env={**in_text, **_run_variables(scene)},
        command=f"set -e; {notice}{command}",
        bootstrap=None if spec.bootstrap else _configured_bootstrap(config, scene),
        files=files,
    )


def _sections(text: str) -> dict[str, object] | None:
    try:
        return read_documents(text, CONFIG_PATH)[0].data if has_content(text) else {}
    except Refused:
        return None


def _node_variables(scene: Scene) -> dict[str, str]:
    members = scene.gang.members
    nodes = [member for member in members if member.role != SERVER_ROLE] or members
    return {
        "FEDML_NODE_0_ADDR": nodes[0].address if len(members) > 1 else "localhost",
        "FEDML_NODE_0_PORT": str(scene.gang.port),
        "FEDML_NUM_NODES": str(len(nodes)),
    }


def _run_variables(scene: Scene) -> dict[str, str]:
    clients_so_far = sum(member.role != SERVER_ROLE for member in scene.gang.members[: scene.gang.rank + 1])
    rank = 0 if scene.role == SERVER_ROLE else clients_so_far
    return {
        "FEDML_CURRENT_RUN_ID": str(scene.run_number),  # FedML's ids are numbers
        "FEDML_CURRENT_JOB_ID": str(scene.run_number),  # its older name
        "FEDML_CURRENT_EDGE_ID": str(rank),
        "FEDML_CLIENT_RANK": str(rank),
        "FEDML_CURRENT_VERSION": "release",
        "FEDML_ENV_VERSION": "release",
        "FEDML_USING_MLOPS": "true",
    }


def _substituted(script: str, variables: dict[str, str]) -> str:
    """FedML replaces these as text, so they expand even between single quotes."""
    room = _LONGEST_COMMAND - len(script.encode())

    def value(found: re.Match[str]) -> str:
        nonlocal room
        if room < 0:
            return found[0]
        text = variables.get(found[1] or found[2], found[0]).replace('"', '\\"')
        room -= len(text.encode())
        return text if room >= 0 else found[0]

    return _VARIABLE.sub(value, script)


def _configured_bootstrap(config: dict[str, object], scene: Scene) -> str | None:
    arguments = config.get("environment_args")
    path = typed(arguments.get("bootstrap")) if isinstance(arguments, dict) else None
    if isinstance(path, str) and scene.read_code(path.removeprefix("./")):
        return f"bash {shlex.quote(path)}"
    return None
