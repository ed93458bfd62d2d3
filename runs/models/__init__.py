from runs.models.lifecycle import Attempt, DeletedNumber, Event, Replica, Run, State
from runs.models.reports import LogChunk, MetricBatch, OutputFile, Packages, Series, SeriesChunk, Tracking

__all__ = [
    "Attempt",
    "DeletedNumber",
    "Event",
    "LogChunk",
    "MetricBatch",
    "OutputFile",
    "Packages",
    "Replica",
    "Run",
    "Series",
    "SeriesChunk",
    "State",
    "Tracking",
]
