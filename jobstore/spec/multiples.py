"""Parameters that must divide evenly, as a global batch does among the processes of a run."""

from collections.abc import Iterable, Iterator, Mapping
from math import prod

from jobstore.spec.faults import Fault, suggestion
from jobstore.spec.parameters import Parameter
from jobstore.spec.roles import Role
from jobstore.spec.scalars import shown

PROCESSES = "processes"


def unknown_factors(parameters: Mapping[str, Parameter]) -> Iterator[Fault]:
    whole = [name for name, parameter in parameters.items() if parameter.type == "int"]
    known = whole if PROCESSES in parameters else [*whole, PROCESSES]
    for name, parameter in parameters.items():
        for factor in parameter.multiple_of:
            if isinstance(factor, str) and factor not in known:
                yield Fault(
                    f"{shown(factor)} is not a parameter of the type int.",
                    suggestion(factor, known, f"Name one, or {PROCESSES}, or give a number."),
                    ("parameters", name, "multiple_of"),
                )


def uneven_values(parameters: Mapping[str, Parameter], roles: Iterable[Role]) -> Iterator[Fault]:
    processes = sum(role.replicas * max(1, int(role.resources.gpus)) for role in roles)
    values = {PROCESSES: processes} | {name: parameter.default for name, parameter in parameters.items()}
    for name, parameter in parameters.items():
        factors = [(each, values[each] if isinstance(each, str) else each) for each in parameter.multiple_of]
        if parameter.required or any(size is None for _, size in factors):
            continue  # a missing value is a fault of its own
        step = abs(prod(size for _, size in factors))
        if not factors or not step or not (value := parameter.default) % step:
            continue
        terms = " × ".join(
            f"{each} ({size})" if isinstance(each, str) else str(size) for each, size in factors
        )
        below = value - value % step
        nearest = [str(each) for each in (below, below + step) if each and parameter.allows(each)]
        yield Fault(
            f"{value} is not a multiple of {terms}.",
            f"Choose {' or '.join(nearest)}." if nearest else "Change one of those.",
            ("parameters", name),
        )
