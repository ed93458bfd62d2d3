"""The routes of tracking, a module for each part: `api` goes under /api/v1, and `root` under /."""

from runs.urls import comparison, external, logs, panels, samples

_PARTS = comparison, external, logs, panels, samples
api = [route for part in _PARTS for route in part.api]
root = [route for part in _PARTS for route in part.root]
