"""Run in the namespace of tests/server/routes.py."""

# ruff: noqa: F821
ROUTES |= {
    **reading(VIEWER, "run-samples", "run-system", "api-run-system", "api-run-progress"),
    **reading(VIEWER, "api-run-samples", "api-run-sample-steps", "api-run-samples-at", "api-run-image"),
}
