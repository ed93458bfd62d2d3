"""A job's own patterns for the numbers in its log."""

import re
from typing import Annotated

from pydantic import AfterValidator

from jobstore.spec.faults import excerpt, invalid
from jobstore.spec.section import WITHOUT_REPEATS, line, list_of_at_most

_EXAMPLE = r"'loss=(?P<loss>\S+)'"


def _usable(pattern: str) -> str:
    """It is compiled here, and never run."""
    try:
        names = set(re.compile(pattern).groupindex)
    except (re.error, OverflowError, RecursionError) as error:
        if re.search(r"\(\?<[^=!]", pattern):
            cure = f"Python names a group with (?P<name>…), as in {_EXAMPLE}."
        elif "group name" in str(error):
            cure = "A group's name has letters, digits and _, and stands once. Write val__loss for val/loss."
        else:
            cure = r"Put \ before a bracket or another sign that is meant as itself."
        raise invalid(f"This is not a regular expression: {excerpt(str(error), 200)}.", cure) from None
    if not names - {"step"}:
        found = "no named group but step" if names else "no named group"
        raise invalid(f"The pattern has {found}.", f"Each named group becomes a metric, as in {_EXAMPLE}.")
    return pattern


MetricPatterns = (
    Annotated[
        tuple[Annotated[str, line(500), AfterValidator(_usable)], ...], list_of_at_most(20), WITHOUT_REPEATS
    ]
    | None
)
