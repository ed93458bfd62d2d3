"""A job's own patterns for the numbers in its log."""

from typing import Annotated

from jobstore.spec.section import line, list_of_at_most

MetricPatterns = Annotated[tuple[Annotated[str, line(500)], ...], list_of_at_most(20)] | None
