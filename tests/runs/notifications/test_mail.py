import pytest

from accounts.models import Membership, Role
from runs.models import Run
from runs.models.notifications import Delivery
from runs.notifications import Topic, announce
from runyard_server import mail

MAIL, PAGE = "/api/v1/email-notifications", "/p/acme/vision/settings/notifications"


@pytest.fixture
def inbox(settings, mail_server):
    settings.EMAIL_BACKEND = "django.core.mail.backends.smtp.EmailBackend"
    settings.SENDS_MAIL, settings.EMAIL_HOST, settings.EMAIL_PORT = True, "127.0.0.1", mail_server.port
    settings.DEFAULT_FROM_EMAIL = "Runyard <runyard@example.com>"
    return mail_server.messages


def test_a_person_gets_the_chosen_topics_of_their_own_runs(
    inbox, api, browser_of, member, admin, end_a_run, send
):
    end_a_run()
    api(member).put(MAIL, {"topics": ["stalled"]})
    end_a_run()
    browser_of(member).post(f"{PAGE}/email", {"topics": ["ended"]})
    end_a_run(admin)
    run_id = end_a_run(name="tüne")
    send()

    (message,) = inbox
    assert (message.recipients, message["Subject"]) == (
        ["member@example.com"],
        "[Runyard] tüne #4 was stopped",
    )
    assert f"http://testserver/runs/{run_id}" in message.get_content()
    assert [each["run"] for each in api(member).get(f"{MAIL}/deliveries").json()["results"]] == [run_id]
    assert api(admin).get(f"{MAIL}/deliveries").json()["results"] == []


def test_a_choice_holds_in_one_organization_and_while_one_belongs(
    inbox, api, member, other_project, end_a_run
):
    run = Run.objects.get(pk=end_a_run())
    Membership.objects.create(user=member, organization=other_project.organization, role=Role.MEMBER)
    api(member).put(MAIL, {"topics": ["ended"]})
    assert api(member).put(f"{MAIL}?organization=globex", {"topics": ["ended"]}).status_code == 404

    member.memberships.filter(organization=run.project.organization).delete()
    announce(run, Topic.ENDED)
    end_a_run()  # now in Globex
    assert not Delivery.objects.exists()


def test_a_name_cannot_add_a_header(inbox, api, member, end_a_run, send):
    run = Run.objects.get(pk=end_a_run())
    api(member).put(MAIL, {"topics": ["ended"]})
    run.name = "tune\r\nBcc: other@example.com"
    announce(run, Topic.ENDED)
    send()
    assert (inbox[0].recipients, inbox[0]["Bcc"]) == (["member@example.com"], None)


@pytest.mark.parametrize(
    ("verb", "error"),
    [("RCPT", "refused your address"), ("DATA", "the message"), ("MAIL", "refused Runyard")],
)
def test_a_refusal_is_shown_and_tried_again(inbox, mail_server, api, member, end_a_run, send, verb, error):
    api(member).put(MAIL, {"topics": ["ended"]})
    mail_server.refusals[verb] = "451 classified"
    end_a_run()
    send()
    (delivery,) = api(member).get(f"{MAIL}/deliveries").json()["results"]
    assert error in delivery["error"] and "classified" not in delivery["error"]
    mail_server.refusals.clear()
    send(seconds=5)
    assert [each["Message-ID"].partition("@")[0] for each in inbox] == [f"<{delivery['id']}"]


def test_without_a_mail_server_the_page_says_so_and_nothing_piles_up(
    api, browser_of, member, end_a_run, request
):
    assert api(member).put(MAIL, {"topics": ["ended"]}).json()["has_mail_server"] is False
    assert "no mail server" in browser_of(member).get(PAGE).text
    assert api(member).post(f"{MAIL}/test").status_code == 409
    end_a_run()
    assert not Delivery.objects.exists()
    request.getfixturevalue("inbox")
    assert "no mail server" not in browser_of(member).get(PAGE).text


def test_the_mail_servers_address():
    assert mail.server("smtp+tls://a%40b:p%2F@mail") == ("mail", 587, "a@b", "p/", True, False)
    assert mail.server("smtp+ssl://mail:2465") == ("mail", 2465, "", "", False, True)
    for wrong in ("mail:25", "smtps://u:hunter2@mail", "smtp://u:hunter2/x@mail", "smtp://mail?tls=1"):
        with pytest.raises(SystemExit, match="RUNYARD_EMAIL_URL must be") as refusal:
            mail.server(wrong)
        assert "hunter2" not in str(refusal.value)
    with pytest.raises(SystemExit, match="needs RUNYARD_EMAIL_FROM"):
        mail.sender("", is_needed=True)
