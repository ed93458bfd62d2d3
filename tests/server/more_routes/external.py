"""Run in the namespace of tests/server/routes.py."""

# ruff: noqa: F821
ROUTES |= {"api-external-runs": {"POST": (MEMBER, {"name": "new"})}}
# These find their run in the body, and take no cookie. tests/runs/mlflow/test_access.py walks their callers.
ROUTES |= {
    name: dict.fromkeys(("GET", "POST", "PUT", "PATCH", "DELETE"), PUBLIC)
    for name in ("mlflow-call", "mlflow-artifacts", "mlflow-artifact")
}
