"""How a replica ended, in words, from what its agent and its backend say."""

import signal
from dataclasses import dataclass

from compute.backends.base import Observation
from runs.models import Cause, Replica

GONE = Observation(ended=True, cause=Cause.LOST, message="it is no longer there")
_HINTS = {
    126: "a file could not be executed",
    127: "a command was not found",
    128 + signal.SIGKILL: "SIGKILL, often for lack of memory",
    128 + signal.SIGSEGV: "SIGSEGV, a crash in native code",
    128 + signal.SIGABRT: "SIGABRT",
    128 + signal.SIGTERM: "SIGTERM",
}


@dataclass(frozen=True)
class Ending:
    exit_code: int | None
    cause: str  # empty for success
    message: str


def ending_of(replica: Replica, seen: Observation) -> Ending:
    name, report = replica.name, replica.exit_report
    code = report["exit_code"] if report else seen.exit_code
    # An agent that reported has delivered everything, so losing it afterwards changes nothing.
    if seen.cause and not (report and seen.cause == Cause.LOST):
        how = "was lost" if seen.cause == Cause.LOST else "failed"
        return Ending(code, seen.cause, f"{name} {how}{_with_code(code)}: {seen.message}.")
    if report is None:
        detail = f": {seen.message.rstrip('.')}" if seen.message else ""
        cause = Cause.LOST if replica.heard_at else Cause.START
        return Ending(code, cause, f"{name} ended{_with_code(code)} before its agent could report{detail}.")
    if report["stopped"]:
        return Ending(code, Cause.INTERRUPTED, f"{name} was told to stop, and ended{_with_code(code)}.")
    if code == 0:
        return Ending(code, "", f"{name} finished.")
    if report["phase"] == "setup":
        why = (report["message"] or "see the log").rstrip(".")
        return Ending(code, Cause.SETUP, f"{name} could not be set up (exit code {code}): {why}.")
    why = f" {report['message']}" if report["message"] else ""
    return Ending(code, report["phase"], f"The {report['phase']} of {name} failed{_with_code(code)}.{why}")


def _with_code(code: int | None) -> str:
    if code is None:
        return ""
    return f" with exit code {code}" + (f" ({_HINTS[code]})" if code in _HINTS else "")
