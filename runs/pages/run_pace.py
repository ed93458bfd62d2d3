"""Progress and time left, as the run's header words them."""

from dataclasses import dataclass

from runs.pace import Pace


@dataclass(frozen=True)
class PaceInWords:
    name: str
    is_from_log: bool
    label: str
    percent: int
    amounts: str
    left: str | None
    warning: str | None


def in_words(pace: Pace) -> PaceInWords:
    is_from_log, left, warning = pace.source == "log", None, None
    if pace.seconds_left is not None:
        left = f"about {roughly(pace.seconds_left)} left" + (" on this bar" if is_from_log else "")
    if pace.passes_time_limit:
        warning = f"At this rate the time limit ends it first, in {roughly(pace.seconds_to_limit or 0)}"
    return PaceInWords(
        name="The log's own progress bar" if is_from_log else "Progress",
        is_from_log=is_from_log,
        label=pace.label,
        percent=int(round(100 * pace.fraction, 9)),  # down, so that 100% means done
        amounts=f"{_amount(pace.done)} of {_amount(pace.total)}",
        left=left,
        warning=warning,
    )


def roughly(seconds: float) -> str:
    """An estimate to the second would claim too much, and never hold still."""
    if (whole := max(1, round(seconds))) < 90:
        return f"{whole}s"
    hours, minutes = divmod(round(seconds / 60), 60)
    if hours >= 48:
        return f"{hours // 24}d {hours % 24}h"
    return f"{hours}h {minutes:02}m" if hours else f"{minutes}m"


def _amount(number: float) -> str:
    return f"{number:,.0f}" if 1000 <= number < 1e15 else f"{number:.4g}"
