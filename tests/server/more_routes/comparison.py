"""Run in the namespace of tests/server/routes.py."""

# ruff: noqa: F821
ROUTES |= reading(VIEWER, "compare", "api-comparison", "api-compared-keys", "api-run-columns", "api-run-diff")
