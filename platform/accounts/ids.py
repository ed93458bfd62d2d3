import secrets

_ALPHABET = "0123456789abcdefghjkmnpqrstvwxyz"  # no i, l, o or u: ids get read aloud and retyped
ID_LENGTH = 12


def new_id() -> str:
    """Unguessable, and valid in an address, a file name and a DNS label."""
    return "".join(secrets.choice(_ALPHABET) for _ in range(ID_LENGTH))
