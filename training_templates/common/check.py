"""`python common/check.py PACKAGE...` says what a run has, and fails early if a package is missing."""

import platform
import shutil
import subprocess
import sys
from importlib.metadata import PackageNotFoundError, version


def describe(package: str) -> str:
    try:
        return f"{package} {version(package)}"
    except PackageNotFoundError:
        sys.exit(f"{package} is not installed. Choose an environment that has it, or add it under pip.")


if __name__ == "__main__":
    print(", ".join([f"Python {platform.python_version()}", *map(describe, sys.argv[1:])]), flush=True)
    if shutil.which("nvidia-smi"):
        subprocess.run(["nvidia-smi", "--list-gpus"])
