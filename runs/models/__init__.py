from runs.models.lifecycle import Attempt, Event, Replica, Run, State
from runs.models.reports import LogChunk, MetricBatch, OutputFile, Series, SeriesChunk, Tracking

__all__ = [
    "Attempt",
    "Event",
    "LogChunk",
    "MetricBatch",
    "OutputFile",
    "Replica",
    "Run",
    "Series",
    "SeriesChunk",
    "State",
    "Tracking",
]
