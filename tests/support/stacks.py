"""Training stacks that tests/cluster/install-stacks built: virtualenvs that also see torch and numpy.

Pods see the folder read-only where it is. Local runs do once it is a host folder.
"""

from pathlib import Path

STACKS = Path("/var/tmp/runyard-tests/stacks")


def on_path(name):
    """What to put before a job's command, and its bootstrap."""
    assert (STACKS / name / "installed").exists(), f"The stack {name} is missing: see docs/development.md."
    return f'export PATH="{STACKS / name}/bin:$PATH"; '
