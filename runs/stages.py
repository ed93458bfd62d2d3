"""The runs that one launch made, one for each stage of its job."""

from dataclasses import dataclass

from runs.models import Run


@dataclass(frozen=True)
class StageRun:
    name: str
    id: str
    run: Run | None  # None once it is deleted


def stages_of(run: Run) -> list[StageRun]:
    """In their order, with this one among them. Empty for a job without stages."""
    if not run.stage_ids:
        return []
    found = Run.objects.in_bulk([id for _, id in run.stage_ids])
    return [StageRun(name, id, found.get(id)) for name, id in run.stage_ids]


def first_made(last: Run) -> Run:
    """Of the launch that made `last`. The stages that it took over from an earlier one are not its own."""
    own = (each.run for each in stages_of(last) if each.run and each.run.stage_ids == last.stage_ids)
    return next(own, last)
