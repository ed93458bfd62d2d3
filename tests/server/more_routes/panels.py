"""Run in the namespace of tests/server/routes.py."""

# ruff: noqa: F821
ROUTES |= {"api-run-layout": {"GET": VIEWER, "PUT": (MEMBER, {"removed": ["loss"]}), "DELETE": MEMBER}}
