"""What attempts have held and what that cost, summed exactly from the ledger and rounded once, at the end."""

from datetime import timedelta
from decimal import ROUND_HALF_UP, Decimal

from django.conf import settings
from django.utils import timezone

from compute.models import Usage

MICROSECOND = timedelta(microseconds=1)
MICROSECONDS_PER_HOUR = 3_600_000_000
PLACES = Decimal("0.0001")  # as many as a price has
CENTS = Decimal("0.01")


def cost_of(owner: str) -> Decimal | None:
    """Of all its attempts so far. None if none of them had a price."""
    now = timezone.now()
    attempts = Usage.objects.filter(owner=owner).values_list("price_per_hour", "started_at", "ended_at")
    costs = [
        price * max(((end or now) - start) // MICROSECOND, 0)
        for price, start, end in attempts
        if price is not None
    ]
    return sum(costs, Decimal(0)) / MICROSECONDS_PER_HOUR if costs else None


def format_money(amount: Decimal) -> str:
    """Cents, unless they would hide part of a price (0.125) or show something as nothing."""
    cents, fine = amount.quantize(CENTS, ROUND_HALF_UP), amount.quantize(PLACES, ROUND_HALF_UP)
    if amount and not fine:
        return f"<{PLACES} {settings.CURRENCY}"
    shown = fine.normalize() if fine != cents and (fine == amount or not cents) else cents
    return f"{shown:,f} {settings.CURRENCY}"
