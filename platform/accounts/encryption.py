from cryptography.fernet import Fernet, InvalidToken
from django.conf import settings

from accounts.errors import Conflict


def encrypt(text: str) -> str:
    return Fernet(settings.ENCRYPTION_KEY).encrypt(text.encode()).decode()


def decrypt(ciphertext: str, what: str = "A stored value") -> str:
    try:
        return Fernet(settings.ENCRYPTION_KEY).decrypt(ciphertext).decode()
    except InvalidToken:
        message = f"{what} was stored under another encryption key than the server has now."
        raise Conflict.because(message, cure="Set it again, or restore that key.") from None
