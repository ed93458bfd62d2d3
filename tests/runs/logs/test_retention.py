from datetime import datetime, timedelta

from django.utils import timezone

from runs.logs import retention
from runs.logs.packing import pack
from runs.models import LogChunk
from runs.models.logs import LogRetention


def test_lines_go_after_15_days_and_everything_says_so(
    admitted_run, report, later, sweep, get, browser_of, viewer
):
    def page():
        return browser_of(viewer).get(f"/runs/{run.pk}/logs").text

    report(run := admitted_run(), lines=["old", "Killed"])
    began = timezone.now()
    later(days=2)
    report(run, lines=["new"])
    later(days=13, seconds=-1)
    sweep()
    status = get(run, "/status")
    dates = [datetime.fromisoformat(status[f"{edge}_expiring_at"]) - began for edge in ("begins", "ends")]
    assert (dates, status["expired_lines"], status["first_error"]) == ([timedelta(15), timedelta(17)], 0, 2)

    later(seconds=1)
    sweep()
    assert [(line["number"], line["text"]) for line in get(run)["results"]] == [(3, "new")]
    assert (get(run)["expired_lines"], get(run, "/search", q="old")["results"]) == (2, [])
    assert get(run, ".txt") == "[Runyard: lines 1 to 2 have expired.]\nnew\n"
    assert "Lines 1 to 2 of 3 have expired." in page()

    later(days=2)
    sweep()
    status = get(run, "/status")
    assert (status["expired_lines"], status["ends_expiring_at"], LogChunk.objects.count()) == (3, None, 0)
    assert "This log expired" in page() and get(run, tail=5)["results"] == []

    report(run, lines=["more"])
    assert [line["number"] for line in get(run, tail=5)["results"]] == [4]
    later(days=15)
    sweep()
    assert get(run)["expired_lines"] == 4


def test_each_organization_has_its_own_days(
    admitted_run, report, later, sweep, get, api, admin, other_project
):
    LogRetention.objects.create(organization=other_project.organization, days=1)
    report(run := admitted_run(), lines=["kept"])

    def expired_with(days):
        assert api(admin).put("/api/v1/log-retention/acme", {"days": days}).json() == {"days": days}
        sweep()
        return get(run)["expired_lines"]

    later(days=20)
    assert [expired_with(30), expired_with(19)] == [0, 1]
    for days in (0, 3651, "soon"):
        assert api(admin).put("/api/v1/log-retention/acme", {"days": days}).status_code == 400


def test_step_deletes_a_bounded_number_of_chunks(admitted_run, report, later, monkeypatch):
    monkeypatch.setattr(retention, "CHUNKS_PER_STEP", 2)
    run = admitted_run()
    for _ in range(5):
        report(run, lines=["hourly"])
        later(hours=1)
    pack(run.pk)
    later(days=15)
    steps = [(retention.expire(run.pk), LogChunk.objects.count()) for _ in range(3)]
    assert (steps, retention.due_for_expiry()) == ([(True, 3), (True, 1), (False, 0)], [])
