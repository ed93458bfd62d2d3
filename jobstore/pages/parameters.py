from jobstore.spec import Parameter

_KINDS = {"int": "Whole number", "float": "Number", "bool": "True or false", "str": "Text", "json": "JSON"}


def kind_of(parameter: Parameter) -> str:
    return _KINDS[parameter.type]


def range_of(parameter: Parameter) -> str:
    """The values allowed, in words. Empty if all of its type are."""
    factors = " × ".join(map(str, parameter.multiple_of))
    return ", ".join(filter(None, (_bounds_of(parameter), factors and f"a multiple of {factors}")))


def _bounds_of(parameter: Parameter) -> str:
    if parameter.choices:
        return ", ".join(map(parameter.to_text, parameter.choices))
    low, high = (parameter.to_text(bound).removesuffix(".0") for bound in (parameter.min, parameter.max))
    if low and high:
        return f"{low} to {high}"
    return f"{low} or more" if low else high and f"{high} or less"
