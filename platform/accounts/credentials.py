"""The random strings behind tokens and links. Only their digests are stored."""

import hashlib
import secrets


def new_credential() -> str:
    # Hexadecimal, so that a double click selects all of it and no chat program cuts a link short.
    return secrets.token_hex(24)


def digest_of(credential: str) -> str:
    """A fast hash is enough: there is no dictionary of 192 random bits."""
    return hashlib.sha256(credential.encode()).hexdigest()
