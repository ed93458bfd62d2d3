#!/usr/bin/env bash
# Runs before the command. This one stops early if the environment lacks scikit-learn.
set -euo pipefail

echo "Checking the environment"
python - <<'PYTHON'
import platform
import sys
from importlib.metadata import PackageNotFoundError, version

try:
    print(f"Python {platform.python_version()}, scikit-learn {version('scikit-learn')}")
except PackageNotFoundError:
    sys.exit("scikit-learn is not installed. Set 'environment: scikit-learn' in job.yaml.")
PYTHON
