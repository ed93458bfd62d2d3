"""Many runs that report or end at the same moment."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from celery import current_app
from django.db import connection, transaction
from django.utils import timezone

from runs import tasks
from runs.agent_api.batches import read_batch, store_batches
from runs.lifecycle.external import start_external_run
from runs.lifecycle.states import locked_run
from runs.models import Replica, Run
from tests.support.reports import batch_body
from tests.support.server import eventually

ODD_TEXT = 'a "quoted" \\ back\tslash, é and 🚀'


@pytest.fixture
def sent(monkeypatch):
    found = []
    monkeypatch.setattr(
        current_app, "send_task", lambda name, ids, **_: found.append((name.rpartition(".")[2], *ids))
    )
    return found


def end_together(replicas):
    batches = []
    for number, replica in enumerate(replicas):
        exited = {
            "kind": "exited",
            "phase": "command",
            "exit_code": number,
            "message": f"{ODD_TEXT} {number}",
        }
        body = batch_body(1, [("loss", 1, number / 3), ("size", 1, 5e-324)], [ODD_TEXT], events=[exited])
        batches.append(read_batch(replica.pk, body))
    with transaction.atomic():
        assert not any(store_batches(batches))


def test_each_of_a_crowd_ends_with_its_own_report(
    api, member, project, sent, monkeypatch, django_capture_on_commit_callbacks
):
    monkeypatch.setattr(tasks, "NUDGES_A_SWEEP", 3)
    replicas = [start_external_run(project, "crowd", actor=member, parameters={}) for _ in range(11)]
    end_together(replicas)  # its own nudges are lost
    for expected in (3, 3, 3, 2, 0):
        with django_capture_on_commit_callbacks(execute=True):
            tasks.sweep()
        due = [run_id for task, run_id in sent if task == "reconcile"]
        assert len(due) == expected
        for run_id in due:
            tasks.reconcile(run_id)
            tasks.fold(run_id)
        sent.clear()

    for number, replica in enumerate(replicas):
        run = Run.objects.get(pk=replica.attempt.run_id)
        assert (run.state, run.failure_message) == (
            ("failed", f"{ODD_TEXT} {number}") if number else ("succeeded", "")
        )
        assert dict(run.series.values_list("key", "last_value")) == {"loss": number / 3, "size": 5e-324}
        lines = api(member).get(f"/api/v1/runs/{run.pk}/logs").json()["results"]
        assert [line["text"] for line in lines] == [ODD_TEXT]


@pytest.mark.services
@pytest.mark.django_db(transaction=True)
def test_a_batch_commits_while_its_run_is_locked_and_then_wakes_it(member, project, sent):
    assert connection.vendor == "postgresql"
    replica = start_external_run(project, "held", actor=member, parameters={})

    def report():
        try:
            end_together([replica])
        finally:
            connection.close()

    with ThreadPoolExecutor() as threads:
        with transaction.atomic():
            locked_run(replica.attempt.run_id)
            reported = threads.submit(report)
            eventually(lambda: Replica.objects.get(pk=replica.pk).exit_report)
        reported.result()
    assert Run.objects.get().due_at <= timezone.now()
    assert ("reconcile", replica.attempt.run_id) in sent
