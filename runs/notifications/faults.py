"""How a try fails. An answer concerns one delivery; `Unreached`, which is no answer, concerns them all."""


class Rejected(Exception):
    """The subscription's owners may read the message."""
