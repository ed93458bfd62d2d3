"""The runs that a job's `after` names."""

from collections.abc import Sequence

from django.db import transaction
from django.db.models import QuerySet

from accounts.errors import Problem, Refused
from accounts.models import Project
from runs.models import Run, State
from runs.nudges import wake


def find_prerequisites(project: Project, references: Sequence[str]) -> list[Run]:
    """Each by its number or id. Refuses one that is missing or can no longer succeed."""
    found, problems = {}, []
    for reference in references:
        number = reference.removeprefix("#")
        named = {"number": int(number)} if number.isdecimal() and len(number) < 10 else {"pk": reference}
        if (run := project.runs.filter(**named).first()) is None:
            cure = "Give the number or id of one of its runs."
            problems.append(Problem(f"The project has no run {reference}.", "after", cure))
        elif run.state in (State.FAILED, State.STOPPED):
            cure = "Launch that again and name the new run, or leave it out."
            problems.append(Problem(f"{run.label} has ended without success.", "after", cure))
        else:
            found[run.pk] = run
    if problems:
        raise Refused(problems)
    return list(found.values())


def why_waiting(prerequisites: Sequence[Run]) -> str:
    """Empty once all have succeeded."""
    labels = [run.label for run in prerequisites if run.state != State.SUCCEEDED]
    return f"It waits for {', '.join(labels)} to succeed." if labels else ""


def runs_waiting_for(run_id: str) -> QuerySet[Run]:
    return Run.objects.filter(awaited=run_id, state=State.QUEUED)


def wake_runs_waiting_for(run_id: str) -> None:
    """After the commit, when this run is no longer locked and a launch that raced its end can be seen."""

    def wake_all() -> None:
        for waiting_id in runs_waiting_for(run_id).values_list("pk", flat=True):
            wake(waiting_id)

    transaction.on_commit(wake_all, robust=True)
