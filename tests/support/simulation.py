"""Plays jobs through the scheduler on a made-up clock, carrying state between passes as the server does."""

from collections import deque
from dataclasses import dataclass, field, replace
from math import inf

from compute.scheduler import Admit, Evict, Past, Queued, Running, Snapshot, schedule
from compute.scheduler.values import REMEMBERED


@dataclass
class Job:
    entry: Queued
    arrival: float
    runtime: float
    min_slice: float = 0
    grace: float = 0
    starts: list = field(default_factory=list)
    done: float = 0  # of its runtime, kept across preemptions

    @property
    def wait(self):
        return self.starts[0] - self.arrival


def play(nodes, jobs, quotas=None):
    """Yields each pass's snapshot and decisions, until nothing more can happen."""
    by_owner = {job.entry.owner: job for job in jobs}
    coming = deque(sorted(jobs, key=lambda job: job.arrival))
    queue, running, ends, past, now = {}, {}, {}, deque(maxlen=REMEMBERED), -1
    while coming or running:
        slices = (run.evictable_at for run in running.values() if queue and run.evictable_at > now)
        now = min([coming[0].arrival if coming else inf, *ends.values(), *slices])
        for owner in [owner for owner, end in ends.items() if end <= now]:
            run, job = running.pop(owner), by_owner[owner]
            job.done += ends.pop(owner) - run.since
            past.append(Past(run.project, run.requests, run.since, now))
            if run.leaving and job.done < job.runtime:
                queue[owner] = replace(job.entry, duration=job.entry.duration - job.done)
        while coming and coming[0].arrival <= now:
            entry = coming.popleft().entry
            queue[entry.owner] = entry
        waiting = tuple(sorted(queue.values(), key=lambda entry: by_owner[entry.owner].arrival))
        snapshot = Snapshot(
            tuple(nodes), (), waiting, tuple(running.values()), tuple(past), quotas or {}, now
        )
        decisions = schedule(snapshot)
        yield snapshot, decisions
        for decision in decisions:
            job = by_owner[owner := decision.owner]
            if isinstance(decision, Admit):
                entry = queue.pop(owner)
                evictable_at = now + job.min_slice if entry.preemptible else inf
                terms = entry.priority, entry.project, now, now + entry.duration, evictable_at, job.grace
                running[owner] = Running(owner, decision.placements, *terms)
                ends[owner] = now + job.runtime - job.done
                job.starts.append(now)
            elif isinstance(decision, Evict):
                ends[owner] = min(ends[owner], now + job.grace)
                running[owner] = replace(running[owner], leaving=True, ends_at=now + job.grace)
            else:
                memory = {"leads_since": decision.leads_since, "made_room": decision.made_room}
                queue[owner] = replace(queue[owner], **memory)
