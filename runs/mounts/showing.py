from runs.models import Run, RunMount
from runs.mounts.kinds import kind_named


def mounts_with_pages(run: Run) -> list[tuple[RunMount, str | None]]:
    return [(record, kind_named(record.kind).url(record)) for record in run.mounts.all()]
