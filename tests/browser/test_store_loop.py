import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.services

VALUE = "the publisher's own value"
EDITED = """\
name: digits
command: echo "the key has ${#DATA_KEY} characters"
secrets: [DATA_KEY]
"""


def join(page, invitation):
    page.context.clear_cookies()
    page.goto(invitation["invite_url"])
    page.get_by_label("Password").fill("a newcomer's password")
    page.get_by_role("button", name="Accept invitation").click()


def go_to(page, section):
    page.get_by_role("navigation", name="Sections").get_by_role("link", name=section).click()


def press(page, name, role="button"):
    page.get_by_role(role, name=name, exact=True).click()


def set_secret(page, value):
    go_to(page, "Settings")
    press(page, "Secrets", "link")
    page.get_by_label("Name").fill("DATA_KEY")
    page.get_by_label("Value").fill(value)
    press(page, "Save secret")


def launch_with(page, value, typed=False):
    press(page, "Launch", "link")
    if typed:
        page.get_by_label("DATA_KEY").fill(value)
    press(page, "Launch")
    expect(page.get_by_role("heading", level=1)).to_contain_text("Succeeded")
    press(page, "Logs", "link")
    expect(page.get_by_role("log")).to_contain_text(f"the key has {len(value)} characters")


def test_an_imported_job_is_published_reviewed_and_launched_by_another_organization(new_server, page):
    server = new_server()
    invitations = {}
    for name in ("Acme", "Globex"):
        invitations[name] = server.post("/organizations", name=name, admin_email=f"a@{name}.example")
        server.post("/groups/local/grants", organization=name.lower(), accept_risk=True)

    join(page, invitations["Acme"])
    set_secret(page, VALUE)
    go_to(page, "Job Store")
    press(page, "Handwritten digits", "link")
    press(page, "Import")
    press(page, "Edit", "link")
    page.get_by_label("job.yaml").fill(EDITED)
    press(page, "Save")
    expect(page.get_by_role("heading", level=1)).to_contain_text("Version 2")
    job = page.url
    launch_with(page, VALUE)
    page.goto(job)
    press(page, "Publish", "link")
    page.get_by_label("Title").fill("Key counter")
    page.get_by_label("Who sees it").select_option("installation")
    preview = page.get_by_role("region", name="What others will see")
    preview.get_by_role("link", name="train.py").click()
    expect(preview.get_by_role("region", name="train.py")).to_be_visible()
    expect(preview.get_by_role("heading", name="Key counter")).to_be_visible()
    press(page, "Publish")
    expect(page.get_by_text("review for the whole installation is pending")).to_be_visible()

    join(page, invitations["Globex"])
    go_to(page, "Job Store")
    expect(page.get_by_role("link", name="Handwritten digits", exact=True)).to_be_visible()
    expect(page.get_by_text("Key counter")).to_have_count(0)
    store, stranger = page.url, page.context.cookies()

    page.context.clear_cookies()
    page.goto(server.sign_in_link())
    go_to(page, "Settings")
    press(page, "Reviews", "link")
    press(page, "Key counter", "link")
    press(page, "Approve")
    expect(page.get_by_text("Approved Key counter")).to_be_visible()

    page.context.clear_cookies()
    page.context.add_cookies(stranger)
    page.goto(store)
    page.get_by_label("Publisher").select_option("Acme")
    expect(page.get_by_role("article")).to_have_count(1)
    press(page, "Key counter", "link")
    expect(page.get_by_role("listitem").filter(has_text="DATA_KEY")).to_contain_text("Missing")
    template = page.url
    for tab in ("description", "source", "configuration", "versions"):
        html = page.request.get(f"{template}?tab={tab}").text()
        assert "Key counter" in html
        assert "own value" not in html
        assert "acme.example" not in html
    launch_with(page, "another", typed=True)
    page.goto(store)
    expect(page.get_by_role("article").filter(has_text="Key counter")).to_contain_text(
        "1 launch · 100% succeeded"
    )
