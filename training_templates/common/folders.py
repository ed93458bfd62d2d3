"""Where a run writes, and where it finds what is mounted."""

import os
import re
from pathlib import Path

OUTPUT_DIR = Path(os.environ.get("RUNYARD_OUTPUT_DIR", "output")).absolute()
MODEL_DIR = Path(os.environ.get("RUNYARD_MODEL_DIR", "model")).absolute()


def locate(path: str) -> Path:
    """Where a path such as /data/train really is. Without a sandbox, only a variable leads to a mount."""
    wanted = Path(path).expanduser()
    for mount in (wanted, *wanted.parents):
        variable = "RUNYARD_MOUNT" + re.sub(r"[^A-Za-z0-9]", "_", str(mount)).upper()
        if variable in os.environ:
            return Path(os.environ[variable]) / wanted.relative_to(mount)
    return wanted
