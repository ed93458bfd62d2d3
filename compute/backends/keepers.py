"""What is asked of a claim's keeper, in plain values. The Kubernetes backend's `keepers` has the pods."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from compute.backends.base import Handle


class NotYet(Exception):
    """The keeper is on its way. The message says what it waits for."""


class GivenUp(Exception):
    """The claim cannot be reached until someone acts. The message has the cure."""


@dataclass(frozen=True)
class KeptClaim(Handle):
    """Its id is the claim's name."""

    size: int
    storage_class: str
    is_new: bool  # so it may be made, and holds nothing yet
    image: str
    node_selector: Mapping[str, str]
    token: str = field(repr=False)
