"""FedML's configuration: a job file's free sections, laid over the code's config/fedml_config.yaml."""

import re
from collections.abc import Iterator, Mapping

from jobstore.spec.credentials import is_credential, names_a_credential
from jobstore.spec.faults import KeyPath
from jobstore.spec.foreign.keys import Key
from jobstore.spec.foreign.placeholders import is_one_gap
from jobstore.spec.foreign.reading import Reading
from jobstore.spec.foreign.yaml_1_1 import dump_as_spelt, typed
from jobstore.spec.scalars import Unquoted, as_text

CONFIG_PATH = "config/fedml_config.yaml"


def read_overlay(sections: Mapping[str, Key], reading: Reading) -> None:
    if sections:
        overlay = {name: _kept(key, reading) for name, key in sections.items()}
        reading.set("fedml_config", dump_as_spelt(overlay), next(iter(sections.values())).place)


def leaves(config: Mapping[str, object], above: KeyPath = ()) -> Iterator[tuple[str, str]]:
    """Each value's variable and text. A list is one value."""
    for name, value in config.items():
        if isinstance(value, dict):
            yield from leaves(value, (*above, name))
        else:
            yield variable_for((*above, name)), str(typed(value)).replace("\n", ";")


def variable_for(path: KeyPath) -> str:
    return re.sub(r"[^A-Z0-9_]", "_", "_".join(["FEDML_ENV", *map(str, path)]).upper())


def reference_to(secret: str) -> str:
    """What stands in the configuration for a value that went to the secret store."""
    return f"${{{secret}}}"


def _kept(key: Key, reading: Reading) -> object:
    if isinstance(key.value, dict):
        return {name: _kept(child, reading) for name, child in key.items()}
    if isinstance(key.value, list):
        return [_kept(item, reading) for item in key.each()]
    key.skip()
    if not key or not (written := as_text(key.value)):
        return key.value
    own_name = str(key.path[-1])
    filled = key.script() or ""
    if is_credential(own_name, filled) or (names_a_credential(own_name) and is_one_gap(filled)):
        reading.secret(name := variable_for(key.path), filled, key.place)
        key.warn(f"This is taken for a credential, and becomes the project's secret {name}.")
        return reference_to(name)
    if filled == written:
        return key.value
    return Unquoted(filled) if isinstance(key.value, Unquoted) else filled
