from cryptography.fernet import Fernet
from django.conf import settings


def encrypt(text: str) -> str:
    return Fernet(settings.ENCRYPTION_KEY).encrypt(text.encode()).decode()


def decrypt(ciphertext: str) -> str:
    return Fernet(settings.ENCRYPTION_KEY).decrypt(ciphertext).decode()
