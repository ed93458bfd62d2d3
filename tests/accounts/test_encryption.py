import base64

from accounts.encryption import decrypt, encrypt


def test_key_means_the_same_in_either_alphabet_of_base64(settings):
    key = bytes(range(224, 256))
    settings.ENCRYPTION_KEY = base64.b64encode(key).decode() + "\n"
    assert {"+", "/"} <= set(settings.ENCRYPTION_KEY)
    ciphertext = encrypt("value")
    settings.ENCRYPTION_KEY = base64.urlsafe_b64encode(key).decode()
    assert decrypt(ciphertext) == "value"
