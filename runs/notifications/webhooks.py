"""A delivery as a request, signed as the Standard Webhooks specification says."""

import base64
import hmac
import secrets
import time

import httpx

from accounts.encryption import decrypt
from runs.models.notifications import Delivery, Subscription
from runs.notifications.faults import Rejected
from runs.outbound.requests import send

REQUEST_SECONDS = 10
_SECRET_PREFIX = "whsec_"


def new_secret() -> str:
    return _SECRET_PREFIX + base64.b64encode(secrets.token_bytes(32)).decode()


def post(webhook: Subscription, delivery: Delivery) -> None:
    secret = decrypt(webhook.secret_ciphertext, "The signing secret")
    key, timestamp = base64.b64decode(secret.removeprefix(_SECRET_PREFIX)), str(int(time.time()))
    signature = hmac.digest(key, f"{delivery.pk}.{timestamp}.{delivery.body}".encode(), "sha256")
    headers = {
        "Content-Type": "application/json",
        "webhook-id": delivery.pk,
        "webhook-timestamp": timestamp,
        "webhook-signature": f"v1,{base64.b64encode(signature).decode()}",
    }
    url = httpx.URL(webhook.url)
    status = send("POST", url, headers, delivery.body.encode(), seconds=REQUEST_SECONDS).status
    if not 200 <= status < 300:
        # Not the reply's body, or a webhook would be a way to read what the server can reach.
        redirect = " Redirects are not followed." if 300 <= status < 400 else ""
        raise Rejected(
            f"{url.host} answered {status} {httpx.codes.get_reason_phrase(status)}".strip() + f".{redirect}"
        )
