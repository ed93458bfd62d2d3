"""How a replica ended, in words, from what its agent and its backend say."""

import signal
from dataclasses import dataclass

from compute.backends.base import Mishap, Observation
from runs.models import Replica

GONE = Observation(ended=True, cause=Mishap.LOST, message="it is no longer there")
# These befall a replica from outside, and mean nothing once its command has ended by itself.
_DISRUPTIONS = (Mishap.LOST, Mishap.NODE_LOST, Mishap.EVICTED, Mishap.INTERRUPTED)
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
    cause: str  # empty unless it failed
    message: str


def ending_of(replica: Replica, seen: Observation, *, asked_to_stop: bool) -> Ending:
    name, report = replica.name, replica.exit_report
    code = report["exit_code"] if report else seen.exit_code
    # An agent that is refused its assignment because of the stop has not failed.
    by_itself = report is not None and not report["stopped"] and not (asked_to_stop and not replica.phase)
    if asked_to_stop and not by_itself and seen.cause in (None, Mishap.INTERRUPTED, Mishap.LOST):
        if not replica.cause:
            return Ending(code, "", f"{name} was stopped{_with_code(code)}.")
        if replica.cause != seen.cause:  # known before the end, and the reason why we stopped it
            return Ending(code, replica.cause, replica.message)
    if seen.cause and not (by_itself and seen.cause in _DISRUPTIONS):
        return mishap_of(replica, seen, code)
    if report is None:
        detail = f": {seen.message.rstrip('.')}" if seen.message else ""
        cause = Mishap.LOST if replica.heard_at else Mishap.START
        return Ending(code, cause, f"{name} ended{_with_code(code)} before its agent could report{detail}.")
    if report["stopped"]:
        return Ending(code, Mishap.INTERRUPTED, f"{name} was told to stop, and ended{_with_code(code)}.")
    if code == 0:
        return Ending(code, "", f"{name} finished.")
    if report["phase"] == "setup":
        why = (report["message"] or "its packages could not be installed").rstrip(".")
        return Ending(code, "setup", f"{name} could not be set up (exit code {code}): {why}.")
    why = f" {report['message']}" if report["message"] else ""
    return Ending(code, report["phase"], f"The {report['phase']} of {name} failed{_with_code(code)}.{why}")


def spare_ending_of(replica: Replica, code: int | None) -> Ending:
    """Of a helper that outlived the run's work: many exit with an error when their chief has gone."""
    return Ending(code, "", f"{replica.name} ended{_with_code(code)} after the run's work was done.")


def mishap_of(replica: Replica, seen: Observation, code: int | None = None) -> Ending:
    how = "was lost" if seen.cause in (Mishap.LOST, Mishap.NODE_LOST) else "failed"
    with_code = f" with exit code {code}" if code else ""
    return Ending(code, seen.cause or "", f"{replica.name} {how}{with_code}: {seen.message}.")


def _with_code(code: int | None) -> str:
    if code is None:
        return ""
    return f" with exit code {code}" + (f" ({_HINTS[code]})" if code in _HINTS else "")
