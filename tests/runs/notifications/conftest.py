import re
from datetime import timedelta
from pathlib import Path

import pytest
from django.utils import timezone

from runs.models.outbound import AllowedRange
from runs.notifications.expiry import expire_deliveries
from runs.notifications.sender import due_subscriptions, take_turn
from tests.support.mail_server import mail_server
from tests.support.receiver import receiver

__all__ = ["mail_server", "receiver"]

MANUAL = Path(__file__).parents[3] / "docs" / "notifications.md"


@pytest.fixture
def is_from_runyard():
    """The very function that the manual gives users."""
    exec(re.search(r"```python\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1], names := {})
    return names["is_from_runyard"]


@pytest.fixture
def send(monkeypatch):
    """`send(hours=1)` moves the clock on, and sends on this thread, which alone sees the test's rows."""
    real_now, ahead = timezone.now, [timedelta()]
    monkeypatch.setattr(timezone, "now", lambda: real_now() + ahead[0])

    def send_due(**span):
        ahead[0] += timedelta(**span)
        expire_deliveries()
        while subscription := due_subscriptions().first():
            take_turn(subscription.pk)

    return send_due


@pytest.fixture
def webhook(api, admin, receiver):
    """`webhook(**fields)` sets one, by default at `receiver` and for all topics."""
    AllowedRange.objects.create(network="127.0.0.1/32")

    def put(name="alerts", status=(200, 201), **fields):
        response = api(admin).put(f"/api/v1/webhooks/{name}", {"url": f"{receiver.url}/in?k=1", **fields})
        assert response.status_code in status, response.text
        return response.json()

    return put


@pytest.fixture
def deliveries(api, admin):
    return lambda name="alerts": api(admin).get(f"/api/v1/webhooks/{name}/deliveries").json()["results"]


@pytest.fixture
def end_a_run(api, member):
    """An external one, which ends as it is stopped. Returns its id."""

    def end(user=member, name="tune"):
        client = api(user)
        client.post("/api/v1/external-runs", {"name": name})
        run_id = client.get("/api/v1/runs").json()["results"][0]["id"]
        assert client.post(f"/api/v1/runs/{run_id}/stop").json()["state"] == "stopped"
        return run_id

    return end
