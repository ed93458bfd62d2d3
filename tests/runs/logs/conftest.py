from datetime import timedelta

import pytest
from django.utils import timezone

from runs.logs import upkeep
from runs.logs.shipping.shipper import ship
from runs.models.logs import LogDestination
from runs.models.outbound import AllowedRange
from tests.support.receiver import receiver

__all__ = ["receiver"]


@pytest.fixture
def later(monkeypatch):
    """`later(days=1)` moves the server's clock on."""
    moments = [timezone.now().replace(minute=0)]
    monkeypatch.setattr(timezone, "now", lambda: moments[-1])
    return lambda **span: moments.append(moments[-1] + timedelta(**span))


@pytest.fixture
def sweep(monkeypatch):
    """A round of the background work, with the shipping on this thread, which alone sees the test's rows."""
    everywhere = LogDestination.objects.values_list("pk", flat=True)
    monkeypatch.setattr(upkeep, "start_shipping", lambda: [ship(each) for each in everywhere.all()])
    return upkeep.keep_up


@pytest.fixture
def loopback_allowed(db):
    return AllowedRange.objects.create(network="127.0.0.1/32")


@pytest.fixture
def destination(api, admin, receiver, loopback_allowed):
    """`destination(**fields)` sets one, by default at `receiver` and for all runs."""

    def put(name="central", status=(200, 201), **fields):
        body = {"protocol": "otlp", "url": receiver.url, "all_runs": True, **fields}
        response = api(admin).put(f"/api/v1/log-destinations/{name}", body)
        assert response.status_code in status, response.text
        return response.json()

    return put


@pytest.fixture
def get(api, viewer):
    """`get(run, "/status")` reads below a run's log."""
    client = api(viewer)

    def read(run, below="", **query):
        response = client.get(f"/api/v1/runs/{run.pk}/logs{below}", query)
        assert response.status_code == 200, response.text
        return response.getvalue().decode() if below == ".txt" else response.json()

    return read
