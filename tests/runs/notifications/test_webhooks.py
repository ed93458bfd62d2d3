import json
import re
import threading
from ipaddress import ip_network

import pytest
from django.db import transaction

from runs.models import Run
from runs.models.notifications import Delivery, Subscription
from runs.models.outbound import AllowedRange
from runs.notifications import Topic, announce, sender, webhooks
from tests.support.server import eventually

PAGE = "/p/acme/vision/settings/notifications"


def test_an_end_is_sent_once_and_signed(webhook, end_a_run, send, receiver, deliveries, is_from_runyard):
    secret, other_secret = webhook()["secret"], webhook("stalls", topics=["stalled"])["secret"]
    run_id = end_a_run(name="tüne")
    assert not receiver.requests and deliveries()[0]["state"] == "waiting"
    send()
    send(hours=2)

    (request,), (delivery,) = receiver.requests, deliveries()
    assert is_from_runyard(secret, request.headers, request.body)
    assert not is_from_runyard(other_secret, request.headers, request.body)
    assert not is_from_runyard(secret, request.headers, request.body.replace(b"stopped", b"failed"))
    assert (request.path, request.headers["webhook-id"]) == ("/in?k=1", delivery["id"])
    assert (delivery["state"], delivery["tries"], delivery["run"]) == ("delivered", 1, run_id)
    body = json.loads(request.body)
    assert (body["type"], body["data"]["summary"]) == ("run.ended", "tüne #1 was stopped")
    assert body["data"]["run"]["url"] == f"http://testserver/runs/{run_id}"


def test_the_manuals_check_passes_the_standards_own_example(is_from_runyard, monkeypatch):
    headers = {
        "webhook-id": "msg_p5jXN8AQM9LWM0D4loKWxJek",
        "webhook-timestamp": "1614265330",
        "webhook-signature": "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=",
    }
    example = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw", headers, b'{"test": 2432232314}'
    assert not is_from_runyard(*example)  # it is years old
    monkeypatch.setattr("time.time", lambda: 1614265330)
    assert is_from_runyard(*example)


def test_other_projects_runs_and_undone_causes_send_nothing(webhook, end_a_run, outsider, admitted_run):
    webhook()
    end_a_run(outsider)
    run = admitted_run()
    with transaction.atomic():
        announce(run, Topic.STALLED)
        assert Delivery.objects.count() == 1
        transaction.set_rollback(True)
    assert not Delivery.objects.exists()


def test_a_stall_carries_the_attempts_message(
    webhook, admitted_run, send, receiver, django_assert_num_queries
):
    run = admitted_run()
    with django_assert_num_queries(1):  # while nobody subscribes
        announce(run, Topic.STALLED)
    webhook()
    run.attempts.update(message="worker-0 has been silent for 20m.")
    announce(run, Topic.STALLED)
    send()
    body = json.loads(receiver.requests[0].body)
    assert (body["type"], body["data"]["message"]) == ("run.stalled", "worker-0 has been silent for 20m.")


def test_a_refused_delivery_backs_off_and_holds_up_no_other(
    webhook, end_a_run, send, receiver, deliveries, monkeypatch
):
    monkeypatch.setattr(sender, "FIRST_PAUSE", 500)  # far longer than the test itself takes
    webhook()
    receiver.reply = lambda request: (500 if b"odd" in request.body else 200, b"classified", {})
    end_a_run(name="odd")
    end_a_run()
    tries = []
    for seconds in (0, 100, 400, 500, 500):
        send(seconds=seconds)
        tries.append(deliveries()[1]["tries"])
    assert tries == [1, 1, 2, 2, 3]
    taken, refused = deliveries()
    assert (taken["state"], refused["state"]) == ("delivered", "retrying")
    assert refused["error"] == "127.0.0.1 answered 500 Internal Server Error."

    receiver.answer(204, b"")
    send(hours=1)
    assert [(each["state"], each["error"]) for each in deliveries()] == [("delivered", "")] * 2
    assert len({each.headers["webhook-id"] for each in receiver.requests}) == 2


def test_silence_pauses_all_until_a_test_ends_the_pause(
    webhook, end_a_run, send, receiver, deliveries, api, admin
):
    webhook()
    receiver.reply = lambda request: None
    end_a_run()
    end_a_run()
    send()
    assert len(receiver.requests) == 1
    assert api(admin).get("/api/v1/webhooks").json()["results"][0]["state"] == "failing"

    receiver.answer(200)
    assert len({api(admin).post("/api/v1/webhooks/alerts/test").json()["id"] for _ in range(2)}) == 1
    send()
    assert [json.loads(each.body)["type"] for each in receiver.requests[1:]] == [
        "test",
        "run.ended",
        "run.ended",
    ]
    assert api(admin).get("/api/v1/webhooks").json()["results"][0]["state"] == "working"


def test_deliveries_are_given_up_and_then_removed(webhook, end_a_run, send, receiver, deliveries):
    webhook()
    receiver.reply = lambda request: None
    end_a_run()
    end_a_run()
    send()
    send(hours=25)
    assert len(receiver.requests) == 1
    untried, tried = deliveries()
    assert untried["state"] == tried["state"] == "failed"
    assert "never tried" in untried["error"] and "broke off" in tried["error"]
    send(days=13)
    assert deliveries() == []


def test_a_delivery_outlasts_a_worker_that_dies_while_sending(
    webhook, end_a_run, send, receiver, monkeypatch
):
    def die(*arguments):
        raise SystemExit

    webhook()
    end_a_run()
    with monkeypatch.context() as dying, pytest.raises(SystemExit):
        dying.setattr(sender, "post", die)
        send()
    sender.take_turn(Subscription.objects.get().pk)  # a doubled task, which finds the lease taken
    assert not receiver.requests
    send(minutes=3)
    assert len(receiver.requests) == 1


def test_the_range_is_checked_at_each_try(webhook, end_a_run, send, receiver, deliveries):
    webhook()
    AllowedRange.objects.all().delete()
    end_a_run()
    send()
    assert not receiver.requests and "may not send" in deliveries()[0]["error"]
    assert "may not send" in str(webhook("other", status=[400]))


def test_webhooks_that_hang_hold_up_neither_the_task_nor_the_others(
    webhook, end_a_run, receiver, monkeypatch
):
    released = threading.Event()

    def request_only(subscription_id):
        """Another thread does not see the test's rows."""
        webhooks.post(by_id[subscription_id], delivery)

    receiver.reply = lambda request: ("dead" not in request.path or released.wait(30)) and (200, b"", {})
    for number in range(7):
        webhook(f"dead{number}", url=f"{receiver.url}/dead")
    Subscription.objects.update(failures=1)
    webhook()
    end_a_run()
    by_id, delivery = Subscription.objects.in_bulk(), Delivery.objects.first()
    networks = [ip_network("127.0.0.1/32")]
    monkeypatch.setattr("runs.outbound.requests.allowed_networks", lambda: networks)
    monkeypatch.setattr(sender, "take_turn", request_only)

    threads = sender.start_sending()
    eventually(lambda: len(receiver.requests) == 5)
    assert sorted(each.path for each in receiver.requests) == ["/dead"] * 4 + ["/in?k=1"]
    assert len(threads) == 5
    released.set()
    for thread in threads:
        thread.join()


def test_the_secret_is_shown_once_and_stored_encrypted(
    webhook, api, admin, browser_of, send, receiver, is_from_runyard
):
    old = webhook()["secret"]
    shown = [
        webhook(topics=["ended"]),
        api(admin).get("/api/v1/webhooks").text,
        Subscription.objects.values()[0],
    ]
    assert old.removeprefix("whsec_") not in str([*shown, browser_of(admin).get(f"{PAGE}?edit=alerts").text])

    api(admin).post("/api/v1/webhooks/alerts/test")
    send()
    new = api(admin).post("/api/v1/webhooks/alerts/secret").json()["secret"]
    api(admin).post("/api/v1/webhooks/alerts/test")
    send()
    checks = [
        [is_from_runyard(key, each.headers, each.body) for key in (old, new)] for each in receiver.requests
    ]
    assert checks == [[True, False], [False, True]]


def test_what_cannot_be_a_webhook_is_refused_by_its_field(webhook, receiver):
    for field, given in [
        ("name", {"name": "No Name"}),
        ("url", {"url": "ftp://127.0.0.1"}),
        ("url", {"url": f"{receiver.url}/{'x' * 1000}"}),
        ("topics", {"topics": []}),
        ("topics.0", {"topics": ["began"]}),
    ]:
        assert webhook(status=[400], **given)["error"]["problems"][0]["field"] == field
    for number in range(8):
        webhook(f"hook{number}")
    webhook("hook0", status=[200])
    webhook("ninth", status=[409])


def test_the_page_adds_edits_and_shows_deliveries_to_admins_alone(
    webhook, browser_of, admin, member, receiver, end_a_run, send, is_from_runyard
):
    browser, form = (
        browser_of(admin),
        {"name": "chat", "url": f"{receiver.url}/hunter2", "topics": ["stalled"]},
    )
    secret = re.search(r"whsec_[\w+/=]+", browser.post(PAGE, form).text)[0]
    assert "has this name already" in browser.post(PAGE, form).text
    assert browser.post(f"{PAGE}?edit=chat", form | {"topics": ["ended"]}).status_code == 302
    receiver.answer(302, headers={"Location": f"{receiver.url}/elsewhere"})
    Run.objects.filter(pk=end_a_run(name="<b>tune")).delete()
    send()

    (request,), page = receiver.requests, browser.get(PAGE).text
    assert is_from_runyard(secret, request.headers, request.body)
    assert "&lt;b&gt;tune #1 was stopped" in page and "Redirects are not followed." in page
    assert "hunter2" in page and "hunter2" not in browser_of(member).get(PAGE).text
    assert browser_of(member).get(f"{PAGE}?edit=chat").status_code == 403
    browser.post(f"{PAGE}/webhooks/chat/delete")
    assert not Delivery.objects.exists()
