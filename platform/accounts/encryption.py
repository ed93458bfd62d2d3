from cryptography.fernet import Fernet, InvalidToken
from django.conf import settings

from accounts.errors import Conflict


def _fernet() -> Fernet:
    # `openssl rand -base64` writes the standard alphabet, and Fernet reads only the URL-safe one.
    return Fernet(settings.ENCRYPTION_KEY.strip().replace("+", "-").replace("/", "_"))


def encrypt(text: str) -> str:
    return _fernet().encrypt(text.encode()).decode()


def decrypt(ciphertext: str, what: str = "A stored value") -> str:
    try:
        return _fernet().decrypt(ciphertext).decode()
    except InvalidToken:
        message = f"{what} was stored under another encryption key than the server has now."
        raise Conflict.because(message, cure="Set it again, or restore that key.") from None
