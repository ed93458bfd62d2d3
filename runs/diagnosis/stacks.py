"""Where a stalled job was waiting, from the stacks that its agents had it write."""

import re
from collections.abc import Sequence

from runs.logs.chunks import Line

MAX_STACKS, MAX_FRAMES = 3, 4
_HEADING = re.compile(r"Python stack of process \d{1,9} \(")
# Launchers, and helpers that wait for work.
_BYSTANDER = re.compile(
    r"torch/distributed/(?:run|launch)\.py|(?:deepspeed|accelerate)/(?:launcher|commands)/"
    r"| in _worker_loop$|/resource_tracker\.py|/compile_worker/"
    r"|/start_ray\.py|/ray/(?:dashboard|autoscaler)/|/ray/_private/(?:log_monitor|runtime_env/agent/)"
    r"|/training/server_lib\.py"
)


def telling_stacks(lines: Sequence[Line]) -> list[Line]:
    """A few that differ, each as its heading and the innermost frames of its main thread."""
    stacks: list[list[Line]] = []
    latest: dict[str, list[Line]] = {}  # by replica
    for line in lines:
        if _HEADING.match(line.text):
            stacks.append([line])
            latest[line.replica] = stacks[-1]
        elif (stack := latest.get(line.replica)) is None:
            continue
        elif line.text.startswith(("Thread 0x", "Current thread 0x")):
            del stack[1:]  # the main thread comes last
        elif line.text.startswith('  File "'):
            stack.append(line)
        elif len(stack) > 1 and line.text.startswith(("Extension modules:", "Traceback")):
            del latest[line.replica]
    stacks = [stack for stack in stacks if len(stack) > 1]
    working = [stack for stack in stacks if not any(_BYSTANDER.search(line.text) for line in stack[1:])]
    by_place: dict[tuple[str, ...], list[list[Line]]] = {}
    for stack in working or stacks:
        by_place.setdefault(tuple(line.text for line in stack[1:]), []).append(stack)
    # The odd one out first: the many are likely to be waiting for it.
    rarest = sorted(by_place.values(), key=len)[:MAX_STACKS]
    return [line for alike in rarest for line in alike[0][: 1 + MAX_FRAMES]]
