"""Parameters, which keep their type from the file through forms and `-p` to the replica."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Annotated, Any, Literal, get_args

from pydantic import BeforeValidator, Field, WithJsonSchema

from jobstore.spec.faults import Fault, Invalid, collecting, excerpt, invalid, refusing, suggestion
from jobstore.spec.scalars import as_bool, as_float, as_int, as_text, resolved, shown, spells_a_value
from jobstore.spec.section import (
    Section,
    as_list,
    as_one_of,
    limited_text,
    list_of_at_most,
    one_line,
    paragraphs,
)

ParameterType = Literal["int", "float", "bool", "str", "json"]

MAX_CHOICES = 100
MAX_VALUE_LENGTH = 16_384
MAX_VALUE_DEPTH = 10


def _json_tree(value: object, depth: int = 0) -> object:
    if depth > MAX_VALUE_DEPTH:
        raise invalid(f"The value is nested more than {MAX_VALUE_DEPTH} levels deep.", "Flatten it.")
    if isinstance(value, Mapping):
        return {as_text(key): _json_tree(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_json_tree(item, depth + 1) for item in value]
    scalar = resolved(value)
    if scalar is None or isinstance(scalar, bool):
        return scalar
    if isinstance(scalar, int):
        return as_int(value)
    return as_float(value) if isinstance(scalar, float) else as_text(value)


def _as_json(value: object) -> object:
    if not isinstance(value, Mapping | list | tuple):
        raise invalid(
            f"Expected a list or a mapping, but found {shown(value)}.", 'Write [1, 2] or {"key": "value"}.'
        )
    tree = _json_tree(value)
    limited_text(json.dumps(tree, ensure_ascii=False), MAX_VALUE_LENGTH)
    return tree


def _decoded_json(text: str) -> object:
    try:
        return json.loads(limited_text(text, MAX_VALUE_LENGTH))
    except Invalid:
        raise
    except (ValueError, RecursionError):
        raise invalid(
            f"{shown(text)} is not JSON.", 'Write [1, 2] or {"key": "value"}, with straight double quotes.'
        ) from None


_CONVERTERS: dict[str, Callable[[object], Any]] = {
    "int": as_int,
    "float": as_float,
    "bool": as_bool,
    "str": lambda value: limited_text(value, MAX_VALUE_LENGTH),
    "json": _as_json,
}


def _type_of(value: object) -> str:
    scalar = resolved(value)
    return type(scalar).__name__ if isinstance(scalar, bool | int | float | str) else "json"


def _inferred_type(given: Mapping[str, object]) -> str:
    choices = given.get("choices")
    examples = list(choices) if isinstance(choices, list | tuple) else []
    if "default" in given:
        examples.append(given["default"])
    types = {_type_of(example) for example in examples}
    if types and types <= {"int", "float"}:
        bounds = {_type_of(given[key]) for key in ("min", "max") if key in given}
        return "float" if "float" in types | bounds else "int"
    return types.pop() if len(types) == 1 else "str"


def _name(value: object) -> str:
    name = one_line(value, 100)
    # Persian and Indic scripts spell words with the two zero-width joiners.
    if "=" in name or not re.sub("[\u200c\u200d]", "", name).isprintable():
        raise invalid(
            f"{shown(name)} cannot be set with -p NAME=VALUE.",
            'Choose a name without "=" or invisible characters.',
        )
    return name


ParameterName = Annotated[str, BeforeValidator(_name)]


def _factors(value: object) -> tuple[int | str, ...]:
    factors: list[int | str] = []
    for written in as_list(value if isinstance(value, list | tuple) else [value], 8):
        if isinstance(resolved(written), str):
            factors.append(_name(written))
        elif (number := as_int(written)) > 0:
            factors.append(number)
        else:
            raise invalid(f"{number} is out of range.", "Choose a number from 1, or name a parameter.")
    return tuple(factors)


Factors = Annotated[
    tuple[int | str, ...],
    BeforeValidator(_factors),
    WithJsonSchema({"type": ["array", "string", "integer"], "items": {"type": ["string", "integer"]}}),
]


class Parameter(Section):
    """A value that is chosen at launch."""

    default: Any = Field(
        default=None, description="The value unless another is chosen. Without one, a launch must give it."
    )
    type: ParameterType = Field(default="str", description="Inferred from default and choices if left out.")
    min: int | float | None = Field(default=None, description="The smallest number allowed.")
    max: int | float | None = Field(default=None, description="The largest number allowed.")
    choices: tuple[Any, ...] = Field(default=(), description="The only values allowed.")
    multiple_of: Factors = Field(
        default=(), description="Numbers, other parameters or processes, whose product must divide it."
    )
    aliases: Annotated[tuple[ParameterName, ...], list_of_at_most(8)] = Field(
        default=(), description="Other names by which a launch may set it. The code sees only its own."
    )
    help: Annotated[str, paragraphs(1000)] = Field(default="", description="Shown beside the form's field.")

    @property
    def required(self) -> bool:
        return self.default is None

    def parse(self, value: object) -> object:
        """The typed value of a form's text, or of a JSON value. Raises Refused."""
        with refusing():
            return self.checked(value)

    def to_text(self, value: object) -> str:
        """What a form field shows, and `parse` reads back."""
        if value is None:
            return ""
        return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)

    def checked(self, value: object) -> object:
        """`parse` for callers that gather faults."""
        if value is None or (value == "" and self.required):
            raise invalid("This parameter needs a value.", "Give one in the form, or with -p NAME=VALUE.")
        if self.type == "json" and isinstance(value, str):
            value = _decoded_json(value)
        typed = _CONVERTERS[self.type](value)
        if self.min is not None and typed < self.min:
            raise invalid(f"{typed} is below the minimum, {self.min}.", self._range_advice())
        if self.max is not None and typed > self.max:
            raise invalid(f"{typed} is above the maximum, {self.max}.", self._range_advice())
        if self.choices and typed not in self.choices:
            listed = ", ".join(excerpt(self.to_text(choice)) for choice in self.choices)
            raise invalid(
                f"{shown(self.to_text(typed))} is not one of the choices.", f"Choose from {listed}."
            )
        return typed

    def allows(self, value: object) -> bool:
        try:
            self.checked(value)
        except Invalid:
            return False
        return True

    def to_data(self) -> object:
        data: dict[str, object] = {} if self.required else {"default": _json_tree(self.default)}
        limits = {key: value for key, value in self.changed().items() if key not in ("default", "type")}
        if self.choices:
            limits["choices"] = [_json_tree(choice) for choice in self.choices]
        if self.multiple_of:
            limits["multiple_of"] = list(self.multiple_of)
        if self.aliases:
            limits["aliases"] = list(self.aliases)
        if not self.choices and (self.required or (self.type == "str" and spells_a_value(self.default))):
            data["type"] = self.type
        elif not limits and not isinstance(self.default, dict):
            return data["default"]
        return data | limits

    def _range_advice(self) -> str:
        if self.max is None:
            return f"Choose {self.min} or more."
        return f"Choose {self.max} or less." if self.min is None else f"Choose from {self.min} to {self.max}."

    @classmethod
    def given(cls, data: object) -> dict[str, object]:
        """Each value converted to the parameter's type, which pydantic cannot know field by field."""
        if not isinstance(data, Mapping):
            data = {"default": data}
        given = super().given(data)
        kind = _inferred_type(given)
        faults: list[Fault] = []
        if "type" in given:
            with collecting(faults, "type"):
                kind = as_one_of(given["type"], get_args(ParameterType))
        given["type"] = kind
        convert = _CONVERTERS[kind]
        for key in ("default", "min", "max"):
            if key in given:
                with collecting(faults, key):
                    if key != "default" and kind not in ("int", "float"):
                        raise invalid(f"Only a number has a {key}.", "Add type: int or type: float.")
                    given[key] = convert(given[key])
        if "choices" in given:
            with collecting(faults, "choices"):
                given["choices"] = tuple(map(convert, as_list(given["choices"], MAX_CHOICES)))
        if faults:
            raise Invalid([*(cls.unknown_key(key) for key in given if key not in cls.model_fields), *faults])
        return given

    @classmethod
    def conflicts(cls, given: Mapping[str, Any]) -> Iterator[Fault]:
        if given.get("multiple_of") and given["type"] != "int":
            yield Fault("Only a whole number is a multiple.", "Add type: int.", ("multiple_of",))
        if "min" in given and "max" in given and given["min"] > given["max"]:
            yield Fault("The minimum is above the maximum.", "Swap them.", ("min",))
            return
        faults: list[Fault] = []
        unchecked = cls.model_construct(**{"default": "", **given})
        if "default" in given:
            with collecting(faults, "default"):
                unchecked.checked(given["default"])
        for index, choice in enumerate(unchecked.choices):
            with collecting(faults, "choices", index):
                unchecked.checked(choice)
        yield from faults

    @classmethod
    def list_of_keys(cls) -> str:
        return f"{super().list_of_keys()} A value that is itself a mapping goes under default."


def with_distinct_aliases(parameters: dict[str, Parameter]) -> dict[str, Parameter]:
    owners = {name: name for name in parameters}
    for name, parameter in parameters.items():
        for alias in parameter.aliases:
            if owners.setdefault(alias, name) != name:
                cause = f"{shown(alias)} already names the parameter {shown(owners[alias])}."
                raise Invalid([Fault(cause, "Keep one.", (name, "aliases"))])
    return parameters


def _by_own_names(parameters: Mapping[str, Parameter], values: Mapping[str, object]) -> dict[str, object]:
    """An alias is another platform's name, so it may also spell a lowercase choice with capitals."""
    owners = {alias: name for name, parameter in parameters.items() for alias in parameter.aliases}
    renamed: dict[str, object] = {}
    for written, value in values.items():
        name = owners.get(written, written)
        if name in renamed:
            cause = f"{shown(name)} is given twice, under two of its names."
            raise Invalid([Fault(cause, "Keep one.", ("parameters", name))])
        if name != written and isinstance(value, str) and value not in (choices := parameters[name].choices):
            value = next((each for each in choices if each == value.lower()), value)
        renamed[name] = value
    return renamed


def _name_among(parameters: Mapping[str, Parameter], written: str) -> str:
    if (name := _name(written)) not in parameters:
        known = f"It has {', '.join(parameters)}." if parameters else "It has none."
        raise invalid(f"The job has no parameter {shown(name)}.", suggestion(name, parameters, known))
    return name


def checked_values(parameters: Mapping[str, Parameter], values: Mapping[str, object]) -> dict[str, object]:
    """Each of `values` with its parameter's type."""
    faults: list[Fault] = []
    typed = {}
    for written, value in values.items():
        with collecting(faults, "parameters", written):
            name = _name_among(parameters, written)
            typed[name] = parameters[name].checked(value)
    if faults:
        raise Invalid(faults)
    return typed


def with_values(parameters: Mapping[str, Parameter], values: Mapping[str, object]) -> dict[str, Parameter]:
    """The parameters with `values` as their defaults."""
    faults: list[Fault] = []
    chosen = {name: parameter.default for name, parameter in parameters.items()}
    for written, value in _by_own_names(parameters, values).items():
        with collecting(faults, "parameters", written):
            chosen[_name_among(parameters, written)] = value
    result = {}
    for name, parameter in parameters.items():
        with collecting(faults, "parameters", name):
            result[name] = parameter.model_copy(update={"default": parameter.checked(chosen[name])})
    if faults:
        raise Invalid(faults)
    return result
