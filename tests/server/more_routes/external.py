"""Run in the namespace of tests/server/routes.py."""

# ruff: noqa: F821
ROUTES |= {"api-external-runs": {"POST": (MEMBER, {"name": "new"})}}
