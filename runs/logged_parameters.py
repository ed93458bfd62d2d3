"""The limits on parameters that come from a run's own code, and not from a job file."""

from collections.abc import Mapping

from accounts.errors import Refused, TooLarge
from runs.parameters import as_text
from runyard.records import MAX_KEY_CHARS, is_valid_key

MAX_PARAMETERS = 2000
MAX_VALUE_CHARS = 6000  # where MLflow's client cuts a value


def check_parameters(values: Mapping[str, object]) -> None:
    if len(values) > MAX_PARAMETERS:
        raise TooLarge.because(f"A run may have at most {MAX_PARAMETERS:,} parameters.", field="parameters")
    for name, value in values.items():
        if not is_valid_key(name):
            message = f"A name must have 1 to {MAX_KEY_CHARS} characters, and no control character."
            raise Refused.because(message, field="parameters")
        if len(text := as_text(value)) > MAX_VALUE_CHARS or "\0" in text:
            message = f"A value may have at most {MAX_VALUE_CHARS:,} characters, and no NUL."
            raise Refused.because(message, field=f"parameters.{name}")
