from typing import Any

from django.apps import AppConfig


class RunsConfig(AppConfig):
    name = "runs"

    def ready(self) -> None:
        from compute.backends.base import workload_changed
        from runs.referrers import register_referrers

        workload_changed.connect(_wake_run)
        register_referrers()


def _wake_run(workload_id: str, **_: Any) -> None:
    from runs.lifecycle.workloads import run_id_of
    from runs.nudges import wake

    wake(run_id_of(workload_id))
