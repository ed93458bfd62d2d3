#!/usr/bin/env bash
# Runs before the command. This one stops early if the environment lacks PyTorch.
set -euo pipefail

echo "Checking the environment"
python - <<'PYTHON'
import platform
import sys
from importlib.metadata import PackageNotFoundError, version

try:
    print(f"Python {platform.python_version()}, PyTorch {version('torch')}")
except PackageNotFoundError:
    sys.exit("PyTorch is not installed. Set 'environment: pytorch' in job.yaml.")
PYTHON
