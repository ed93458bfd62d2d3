"""What ended a replica, by its log and its exit code.

The log is read backwards, and only until a line shows that the job was still at work. An error before such a
line was survived, whatever it says.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from runs.diagnosis.entries import Entry, Kind, entries_of
from runs.diagnosis.rules import UNKNOWN, Rule, rule_for_signal, rule_for_text
from runs.logs.chunks import Line
from runs.logs.search import is_error

SHOWN_LINES = 8
_SURVIVED_AFTER_MS = 120_000

# How torchrun, DeepSpeed and mpirun tell of a process's end.
_DEATH = re.compile(
    r"failed \(exitcode: (?:-(\d{1,3})|\d{1,3})\) local_rank"
    r"|exits with return code = (?:-(\d{1,3})|\d{1,3})$"
    r"|exited on signal (\d{1,3}) \("
    r"|detected that one or more processes exited with non-zero"
)
# Exceptions that only pass on the end of another process.
_RELAYED = re.compile(r"\.(?:ChildFailedError|SignalException|ProcessRaisedException):|CalledProcessError:")
_WARNING = re.compile(r"WARN|Warning\b|^(?:[\d:. -]{20,30})?\[?W(?:\d{3,4})? |^wandb:")
_RECOVERY = re.compile(r"\b(?:retrying|falling back|skipping|ignoring|continuing|resuming)\b", re.I)
_PROGRESS = re.compile(r"\b(?:step|epoch|iter|iteration|batch|loss)\W{1,3}\d|100%\|", re.I)
# What libraries, launchers and wrappers print after an error, as a job goes down.
_AFTERMATH = re.compile(
    r"^(?:\s|$|[-=*]{10}|(?:[\d:. -]{20,30})?\[?[IEF](?:\d{3,4})? )"
    r"|^(?:CUDA|HIP) kernel errors|^For debugging consider|^Compile with `|^Search for `|^Last error:"
    r"|^Exception raised from|^frame #|^Fatal Python error|^(?:Current t|T)hread 0x|^Extension modules:"
    r"|^Hint: If you want|^Node: |^\d{1,3} (?:successful operations|derived errors)|\[Op:"
    r"|^/job:\w{1,40}/replica:|^The tasks have crashed|^The error could be from a previous operation"
    r"|^Additional GRPC error|^:UN[A-Z]{1,20}:|^=== Source Location Trace|^[\w/]{1,200}\.(?:cc|h):\d{1,6}$"
    r"|NCCL INFO|sigkill_handler|\d%\||^make(?:\[\d\])?: "
    r"|(?i:\b(?:exit(?:ed|ing| code| status)|terminate|abort|shutting down|cleaning up))"
    r"|(?i:\b(?:job|training|run|command|process) (?:failed|crashed|ended))"
)


@dataclass(frozen=True)
class Finding:
    rule: Rule
    lines: Sequence[Line] = ()
    cause: Line | None = None  # among the lines
    is_certain: bool = False  # its error is known to have ended a process


@dataclass
class _Ending:
    errors: list[tuple[Entry, Rule]] = field(default_factory=list)  # the last first
    death: Entry | None = None  # a launcher's notice, so several processes shared the log
    signal: int | None = None


def read_ending(lines: Sequence[Line], exit_code: int | None, finished_ms: int | None) -> Finding:
    entries = list(entries_of(lines))
    ending = _ending_of(entries, finished_ms)
    error = _to_blame(ending)
    own_signal = exit_code - 128 if exit_code and exit_code > 128 else None
    by_signal = rule_for_signal(ending.signal or own_signal)
    # Such a signal strikes without a word, so an error just before it is a coincidence or a consequence.
    if error and (not by_signal or (error[0].is_uncaught and not error[1].blames_a_peer)):
        entry, rule = error
        return Finding(rule, _leading_to(entry, entries), entry.line, entry.is_uncaught)
    if ending.death:  # after which comes only the launcher's own traceback
        before = [line for line in lines if line.number <= ending.death.line.number]
        shown = before[-1:] if by_signal else before[-SHOWN_LINES:]
        return Finding(by_signal or UNKNOWN, shown, ending.death.line if by_signal else None)
    return Finding(by_signal or UNKNOWN, lines[-SHOWN_LINES:])


def _ending_of(entries: Sequence[Entry], finished_ms: int | None) -> _Ending:
    ending, was_at_work, next_time = _Ending(), False, finished_ms
    for entry in reversed(entries):
        was_at_work |= next_time is not None and next_time - entry.line.time > _SURVIVED_AFTER_MS
        next_time = entry.line.time
        if entry.kind is Kind.FRAME:
            continue
        if death := _DEATH.search(entry.text):
            if ending.death or was_at_work:
                break  # an earlier round, which the launcher or the script got over
            ending.death, ending.signal = entry, int(death[death.lastindex]) if death.lastindex else None
        elif entry.is_uncaught:
            # Other ranks print on until the launcher stops them.
            if ending.death or not was_at_work:
                _note(ending, entry)
        elif not was_at_work:
            was_at_work = not _note(ending, entry)
    return ending


def _note(ending: _Ending, entry: Entry) -> bool:
    """Says whether the line fits a job that is going down."""
    text = entry.text
    if entry.kind is Kind.EXCEPTION:
        if not _RELAYED.search(text):
            ending.errors.append(_root_of(entry))
        return True
    if _RECOVERY.search(text):
        return False
    if _WARNING.search(text):
        return True
    if rule := rule_for_text(text):
        ending.errors.append((entry, rule))
    elif _PROGRESS.search(text) and (
        "%|" not in text or "100%|" in text
    ):  # a bar is left when it is cut short
        return False
    elif not _AFTERMATH.search(text):
        if not is_error(text.encode()):
            return False
        if not entry.is_uncaught:  # there it is more of the exception's message
            ending.errors.append((entry, UNKNOWN))
    return True


def _root_of(exception: Entry) -> tuple[Entry, Rule]:
    """Not through an exception that was merely being handled: that one had been caught."""
    entry: Entry | None = exception
    while entry:
        if rule := rule_for_text(entry.text):
            return entry, rule
        entry = entry.derives_from
    return exception, UNKNOWN


def _to_blame(ending: _Ending) -> tuple[Entry, Rule] | None:
    errors = ending.errors
    if any(entry.is_uncaught and entry.process != "summary" for entry, _ in errors):
        # PyTorch's hook is in place, so a traceback without its prefix was printed by a handler.
        errors = [each for each in errors if each[0].is_uncaught or each[0].kind is not Kind.EXCEPTION]
    if not ending.death and len({entry.process for entry, _ in errors}) < 2:
        return errors[0] if errors else None
    last_of_each: dict[tuple[str, bool], tuple[Entry, Rule]] = {}
    for entry, rule in errors:
        # Lines without a prefix may be several processes', so there a complaint of a peer is kept apart.
        last_of_each.setdefault((entry.process, rule.blames_a_peer and not entry.process), (entry, rule))
    return min(
        last_of_each.values(),
        key=lambda each: (each[1].blames_a_peer, not each[0].is_uncaught, each[0].line.number),
        default=None,
    )


def _leading_to(error: Entry, entries: Sequence[Entry]) -> list[Line]:
    """The innermost frames, or what else its process printed just before."""
    shown = [error.line]
    for entry in reversed(entries):
        if entry.line.number >= error.line.number or entry.process != error.process:
            continue
        if len(shown) == SHOWN_LINES or "Traceback (most" in entry.text:
            break
        if entry.text.strip(" ^~"):
            shown.append(entry.line)
    return shown[::-1]
