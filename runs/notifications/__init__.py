"""Webhooks and e-mail. A delivery is committed with its cause, and sent afterwards."""

from runs.models.notifications import Topic
from runs.notifications.announcing import announce

__all__ = ["Topic", "announce"]
