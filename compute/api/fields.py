from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from compute.scheduler.values import WHOLE


@extend_schema_field(float)
class Number(serializers.CharField):
    """It reaches the action as text, as a page's does, so both are refused in the same words."""

    default_error_messages = {"invalid": "This must be a number."}

    def to_representation(self, value: Any) -> Any:
        return value


class Thousandths(Number):
    """Shows the row's `milli_NAME`."""

    def get_attribute(self, instance: Any) -> Any:
        amount = getattr(instance, f"milli_{self.field_name}")
        return None if amount is None else amount / WHOLE
