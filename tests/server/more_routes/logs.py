"""Run in the namespace of tests/server/routes.py."""

# ruff: noqa: F821

# These need a destination or an allowed range, so tests/runs/logs/test_settings.py walks them.
_WALKED_APART = PUBLIC
_RANGE = (INSTANCE_ADMIN, {"network": "127.0.0.1"})

ROUTES |= {
    **reading(VIEWER, "api-run-log-search", "api-run-log-status", "api-log-destinations"),
    "api-log-retention": {"GET": VIEWER, "PUT": (ADMIN, {"days": 30})},
    "api-log-destination": {"PUT": _WALKED_APART, "DELETE": _WALKED_APART},
    "api-log-destination-retry": {"POST": _WALKED_APART},
    "api-allowed-ranges": {"GET": INSTANCE_ADMIN, "POST": _RANGE},
    "api-allowed-range": {"DELETE": _WALKED_APART},
    "log-settings": {"GET": VIEWER, "POST": _WALKED_APART},
    "log-retention": {"POST": (ADMIN, {"days": 30})},
    "log-destination-retry": {"POST": _WALKED_APART},
    "log-destination-delete": {"POST": _WALKED_APART},
    "outbound": {"GET": INSTANCE_ADMIN, "POST": _RANGE},
    "outbound-remove": {"POST": _WALKED_APART},
}
