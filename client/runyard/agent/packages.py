"""The packages that a job's own Python sees, so that a run can be repeated with the same ones."""

from __future__ import annotations

import os
import re

from runyard.agent.processes import Supervisor

MAX_PACKAGES = 5000
# Names of folders, since importlib.metadata would take ten times as long.
_LIST = "import os, sys\nfor p in sys.path:\n if os.path.isdir(p): print('\\n'.join(os.listdir(p)))"
_FOLDER = re.compile(r"^([A-Za-z0-9_.]{1,100})-([A-Za-z0-9_.+!]{1,100}?)(?:-py.*)?\.(?:dist|egg)-info$", re.M)


def installed_packages(
    supervisor: Supervisor, python: str, environment: dict[str, str], scratch: str
) -> list[str]:
    """As pip requirements. Of two versions, the one that is imported."""
    with open(os.path.join(scratch, "packages"), "w+", encoding="utf-8", errors="replace") as listing:
        supervisor.run([python, "-c", _LIST], environment, listing.fileno())
        listing.seek(0)
        found = _FOLDER.findall(listing.read())
    versions = {name.lower().replace("_", "-"): version for name, version in reversed(found)}
    return sorted(f"{name}=={version}" for name, version in versions.items())[:MAX_PACKAGES]
