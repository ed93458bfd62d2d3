"""The panels with which a job's runs open."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Literal, Self, get_args

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from jobstore.spec.faults import Fault, Invalid, excerpt, invalid
from jobstore.spec.scalars import as_bool, as_float, shown
from jobstore.spec.section import (
    WITHOUT_REPEATS,
    Section,
    limited_text,
    line,
    list_of_at_most,
    one_of,
    whole_number,
)

MAX_SMOOTHING = 0.999

Kind = Literal["line", "scatter", "bar", "histogram", "value"]
Axis = Literal["step", "elapsed", "clock"]

# The kinds to which each setting applies.
_KINDS_WITH = {
    **dict.fromkeys(("x", "x_key", "log_x", "y_min", "y_max"), ("line", "scatter")),
    "log_y": ("line", "scatter", "histogram"),
    "smoothing": ("line",),
    "bins": ("histogram",),
}


def _metric_key(value: object) -> str:
    """Not trimmed, since a logged key is not."""
    key = limited_text(value, 250)
    if not key:
        raise invalid("The key is empty.", "Name a metric, such as train/loss.")
    if any(c < " " or "\x7f" <= c <= "\x9f" for c in key):
        raise invalid(f"{shown(key)} holds a line break or another control character.", "Remove it.")
    return key


def _axis(value: object) -> str:
    word = limited_text(value, 250).strip()
    if word.lower() not in (axes := get_args(Axis)):
        cure = f"Choose from {', '.join(axes)}. For a metric, write x_key: {excerpt(word)}."
        raise invalid(f"{shown(word)} is not an axis.", cure)
    return word.lower()


def _smoothing(value: object) -> float:
    if not 0 <= (weight := as_float(value)) <= MAX_SMOOTHING:
        raise invalid(f"{shown(value)} is out of range.", f"Choose a number from 0 to {MAX_SMOOTHING}.")
    return weight


def _not_empty(keys: tuple[str, ...]) -> tuple[str, ...]:
    if not keys:
        raise invalid("The panel has no keys.", "Name a metric, such as train/loss.")
    return keys


MetricKey = Annotated[str, BeforeValidator(_metric_key)]
Switch = Annotated[bool, BeforeValidator(as_bool)]
Number = Annotated[float, BeforeValidator(as_float)]


class Panel(Section):
    """A chart over one or more metric keys."""

    title: Annotated[str, line(100)] | None = Field(default=None, description="The default is its keys.")
    kind: Annotated[Kind, one_of(*get_args(Kind))] = Field(
        default="line", description="bar and value show each key's last value."
    )
    keys: Annotated[
        tuple[MetricKey, ...], list_of_at_most(20), WITHOUT_REPEATS, AfterValidator(_not_empty)
    ] = Field(default=(), description="The metrics that it shows.")
    x: Annotated[Axis, BeforeValidator(_axis)] | None = Field(
        default=None, description="The x axis. The default is the one chosen on the page."
    )
    x_key: MetricKey | None = Field(default=None, description="A metric as the x axis, instead of x.")
    log_x: Switch = Field(default=False, description="A logarithmic x axis.")
    log_y: Switch = Field(default=False, description="A logarithmic y axis.")
    y_min: Number | None = Field(default=None, description="The lower end of the y axis.")
    y_max: Number | None = Field(default=None, description="The upper end of the y axis.")
    smoothing: Annotated[float, Field(ge=0, le=MAX_SMOOTHING), BeforeValidator(_smoothing)] | None = Field(
        default=None, description="The weight of the past in a moving average. The default is the page's."
    )
    bins: Annotated[int, Field(ge=1, le=200), whole_number(1, 200)] | None = Field(
        default=None, description="How many bins a histogram has. The default is 40."
    )

    @classmethod
    def conflicts(cls, given: Mapping[str, object]) -> Iterator[Fault]:
        if "keys" not in given:
            yield Fault("The panel has no keys.", "Add some, such as keys: [train/loss].", ("keys",))
        if "x" in given and "x_key" in given:
            yield Fault("A panel has x or x_key, not both.", "Remove one.", ("x_key",))

    @model_validator(mode="after")
    def _check_values(self) -> Self:
        if faults := list(self._contradictions()):
            raise Invalid(faults)
        return self

    def _contradictions(self) -> Iterator[Fault]:
        for name in self.changed():
            if self.kind not in (kinds := _KINDS_WITH.get(name, get_args(Kind))):
                cure = f"Remove it, or choose the kind {' or '.join(kinds)}."
                yield Fault(f"A {self.kind} panel has no {name}.", cure, (name,))
        if self.y_min is not None and self.y_max is not None and self.y_min >= self.y_max:
            yield Fault("The y axis would end where it begins, or below.", "Raise its end.", ("y_max",))
        for name, end in (("y_min", self.y_min), ("y_max", self.y_max)):
            if self.log_y and end is not None and end <= 0:
                yield Fault("A log scale cannot reach 0.", "Choose a number above 0.", (name,))
        if self.log_x and self.x == "clock":
            yield Fault("Clock time has no log scale.", "Choose elapsed time.", ("log_x",))

    def to_data(self) -> dict[str, object]:
        return self.changed() | {"keys": list(self.keys)}


Panels = Annotated[tuple[Panel, ...], list_of_at_most(200)]
