import json
import ssl
import subprocess

import pytest

from tests.support.mail_server import mail_server
from tests.support.receiver import receiver
from tests.support.server import eventually

__all__ = ["mail_server", "receiver"]

pytestmark = pytest.mark.services

DIVERGES = "import runyard, time\nrunyard.log({'loss': float('nan')}, step=3)\ntime.sleep(600)"


@pytest.fixture
def mail_variables(mail_server, tmp_path):
    """With STARTTLS and a password."""
    pem, subject = tmp_path / "mail.pem", "-subj /CN=mail -addext subjectAltName=IP:127.0.0.1"
    command = f"openssl req -x509 -newkey ed25519 -nodes {subject} -keyout {pem} -out {pem}.crt"
    subprocess.run(command.split(), check=True, capture_output=True)
    mail_server.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    mail_server.tls.load_cert_chain(f"{pem}.crt", pem)
    return {
        "RUNYARD_EMAIL_URL": f"smtp+tls://runyard:p%40ss@127.0.0.1:{mail_server.port}",
        "RUNYARD_EMAIL_FROM": "runyard@example.com",
        "SSL_CERT_FILE": f"{pem}.crt",
    }


def test_a_real_run_is_told_of_by_webhook_and_e_mail(
    stranger, new_server, receiver, mail_server, mail_variables
):
    server = new_server(env=mail_variables)
    cli = stranger.use(server.url, server.token, server.project)
    server.post("/allowed-ranges", network="127.0.0.1")
    assert cli("webhooks", "set", "alerts", receiver.url).stdout.startswith("whsec_")
    assert cli("email", "set", "--on", "nan_loss").stdout == "admin@localhost gets: nan_loss.\n"
    assert cli("email", "test").stdout == "The test was delivered.\n"
    receiver.answer(503)
    assert "answered 503" in cli.refusal("webhooks", "test", "alerts")

    run = server.launch("python train.py", files={"train.py": DIVERGES})
    eventually(lambda: len(receiver.requests) > 1 and len(mail_server.messages) > 1)
    assert "loss was NaN at step 3" in mail_server.messages[1].get_content()
    assert mail_server.logins[0] == ["runyard", "p@ss"]
    assert server.run(run)["state"] == "running"

    receiver.answer(200)  # only the sweep can find the delivery that was refused
    eventually(lambda: server.get("/webhooks/alerts/deliveries")["results"][0]["state"] == "delivered")
    server.stop(run)
    eventually(lambda: json.loads(receiver.requests[-1].body)["type"] == "run.ended")
    assert "#1 was stopped" in cli("webhooks", "deliveries", "alerts").stdout
    assert "working" in cli("webhooks", "list").stdout
