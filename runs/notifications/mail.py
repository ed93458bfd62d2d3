"""A delivery as a plain-text e-mail."""

import logging
import smtplib

from django.conf import settings
from django.core.mail import EmailMessage
from django.core.mail.utils import DNS_NAME
from django.db import connection

from runs.models.notifications import Delivery, Subscription
from runs.notifications.faults import Rejected
from runs.outbound.ranges import Unreached

logger = logging.getLogger(__name__)

NO_MAIL_SERVER = "This installation has no mail server, so it sends no e-mail."


def mail(subscription: Subscription, delivery: Delivery) -> None:
    if not settings.SENDS_MAIL:
        raise Unreached(NO_MAIL_SERVER)
    assert subscription.user
    message = _message(delivery, subscription.user.email)
    if connection.vendor != "sqlite" and not connection.in_atomic_block:
        connection.close()  # back to its pool, which a slow peer must not drain
    try:
        message.send()
    except OSError as error:  # smtplib's are among them
        # The mail server's own words are for the operator.
        logger.warning("Could not send the e-mail %s: %r", delivery.pk, error)
        raise _fault(error) from None


def _message(delivery: Delivery, address: str) -> EmailMessage:
    data = delivery.data
    paragraphs = [f"{data['summary']}.", data["message"]]
    if run := data["run"]:
        paragraphs.append(f"Project: {run['project']}\n{run['url']}")
    paragraphs.append("You chose to get this, under Settings > Notifications.")
    return EmailMessage(
        subject=" ".join(f"[Runyard] {data['summary']}".split()),
        body="\n\n".join(filter(None, paragraphs)) + "\n",
        to=[address],
        # The same id at each try lets a mailbox drop a double.
        headers={"Message-ID": f"<{delivery.pk}@{DNS_NAME}>", "Auto-Submitted": "auto-generated"},
    )


def _fault(error: OSError) -> Exception:
    if isinstance(error, smtplib.SMTPRecipientsRefused):
        return Rejected("The mail server refused your address.")
    if isinstance(error, smtplib.SMTPDataError):
        return Rejected(f"The mail server refused the message, with code {error.smtp_code}.")
    if isinstance(error, smtplib.SMTPResponseException):
        return Unreached(
            f"The mail server refused Runyard, with code {error.smtp_code}. Tell an instance admin."
        )
    return Unreached("The mail server cannot be reached, or not as it is set up. Tell an instance admin.")
