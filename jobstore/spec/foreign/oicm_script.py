"""An OICM+ file names no command and no framework: both follow from the script beside it."""

import re
import shlex
from collections.abc import Mapping

from jobstore.spec.foreign.reading import Place, Reading

MAIN = "main.py"

_TORCH = {"torch", "torchvision", "torchaudio", "lightning", "pytorch_lightning", "deepspeed", "accelerate"}
_USUALLY_TORCH = {"transformers", "diffusers", "trl", "peft", "timm"}
_PACKAGES = {"ray": "ray[train]", "tensorflow": "tensorflow"}
_NOT_CODE = re.compile(r"""#.*|\"\"\"[\s\S]*?(?:\"\"\"|\Z)|'''[\s\S]*?(?:'''|\Z)|"[^"\n]*"?|'[^'\n]*'?""")
_IMPORT = re.compile(r"(?:^|[;:])[ \t]*(?:from[ \t]+(\w+)|import[ \t]+([\w., \t]+))", re.MULTILINE)


def read_script(reading: Reading, replicas: int, *, ray_shaped: bool) -> None:
    code = reading.supplied.code
    script = _entry_point(code)
    modules = imported_modules(code.get(script, ""))
    if "torchrun" in (reading.supplied.command or ""):
        modules.add("torch")
    framework = _framework(modules)
    if script not in code and framework == "none" and replicas > 1:
        if ray_shaped:
            framework = "ray"
        else:
            reading.warn(
                Place("replicas"),
                f"{MAIN} is not at hand to tell the framework, so each replica runs python {MAIN}.",
                f'Keep it beside the file, or give --command "torchrun {MAIN}", '
                "or convert the file and set framework.",
            )
    launcher = "torchrun" if framework == "pytorch" else "python"
    reading.set("command", f"{launcher} {shlex.quote(script)}")
    # Alone, a Ray or TensorFlow script needs no cluster around it.
    reading.set("framework", framework if framework == "pytorch" or replicas > 1 else "none")
    if "image" in reading.data:
        return
    # OICM+ has an image for each framework, so files do not list it.
    if framework == "pytorch" or modules & _TORCH:
        reading.set("environment", "pytorch")
    listed = " ".join([*reading.data.get("pip", ()), reading.data.get("bootstrap", "")])
    if framework in _PACKAGES and not re.search(rf"(?<![\w-]){framework}(-cpu|-rocm)?(?![\w-])", listed):
        reading.append("pip", _PACKAGES[framework])


def imported_modules(script: str) -> set[str]:
    """Found without Python's parser, which may be older than the script."""
    found = _IMPORT.findall(_NOT_CODE.sub("", script.lstrip("\ufeff")))
    return {re.split(r"[.\s]", name.strip())[0] for one, many in found for name in (one or many).split(",")}


def _entry_point(code: Mapping[str, str]) -> str:
    scripts = [path for path in code if path.endswith(".py") and "/" not in path]
    return scripts[0] if len(scripts) == 1 else MAIN


def _framework(modules: set[str]) -> str:
    if "ray" in modules:
        return "ray"
    if modules & _TORCH:
        return "pytorch"
    if modules & {"tensorflow", "keras", "tf_keras"}:
        return "tensorflow"
    return "pytorch" if modules & _USUALLY_TORCH else "none"
