import pytest

from jobstore.publishing.credentials import credentials_in, is_named_like_a_credential

# Joined here, so that no scanner takes this file for a leak.
RANDOM = "q7Lm2Xv9Rt4Kp8Zw3Nc6Hb1Jd5Fg0Sy7Ua2E"
HEX = "3f9a" * 10
PEM = "-----BEGIN {}PRIVATE KEY-----"


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        (f"{PEM.format('RSA ')}\nProc-Type: 4,ENCRYPTED", "a private key"),
        (f'{{"private_key": "{PEM.format("")}\\n{RANDOM}"}}', "a private key"),
        (f"id = AKIA{RANDOM[:16].upper()}", "an AWS access key"),
        (f'"source": ["first\\nhf_{RANDOM}"]', "a Hugging Face token"),
        (f"git clone https://ghp_{RANDOM}@example.com/a", "a GitHub token"),
        (f"//registry.example/:_authToken=npm_{RANDOM}", "an npm token"),
        (f'Credential("AKID{RANDOM[:32]}", key)', "a Tencent Cloud key"),
        (f'wandb.login(key="{HEX}")', "a Weights & Biases key"),
        (f"wandb login {HEX}", "a Weights & Biases key"),
        (f'{{"auths": {{"r.example": {{"auth": "{RANDOM}"}}}}}}', "a registry's password"),
        ("postgres://app:winter2024@db/app", "a password in an address"),
        ('connect(user="app", password="Winter2024!")', "a password"),
        ("db:\n  password: Winter2024!\n  port: 1", "a password"),
        (f'os.environ["WANDB_API_KEY"] = "{HEX}"', "a key or a password"),
        (f'{{"accessToken": "{RANDOM}"}}', "a key or a password"),
        (f"AccountName=a;AccountKey={RANDOM}==;", "a key or a password"),
    ],
)
def test_a_credential_is_found(text, kind):
    assert kind in [found for _, found in credentials_in(text.encode())]


@pytest.mark.parametrize(
    "text",
    [
        'token = os.environ["HF_TOKEN"]',
        "api_key = load_key_for_gpt2_v3_on_s3_a1()",
        "from huggingface_hub import hf_hub_download",
        f"export HF_TOKEN=hf_{'x' * 34}",
        f'if text.startswith("{PEM.format("RSA ")}"):',
        f'cache_key = "{HEX}"\nrevision = "{HEX}"\npad_token = "{RANDOM}"',
        f'<assemblyIdentity publicKeyToken="{HEX[:16]}">',
        f"data:image/png;base64,{RANDOM}AKIA{RANDOM[:16].upper()}/",
        "postgres://app:${PASSWORD1}@db/app",
        'password = "${DB2_PASSWORD}"\npassword = base64_value\npassword: "<your password 1>"',
        "def connect(password: Optional[str] = None):",
    ],
)
def test_code_that_only_speaks_of_credentials_passes(text):
    assert list(credentials_in(text.encode())) == []


def test_files_are_told_by_their_own_name():
    telling = [".env", "conf/.env.production", ".aws/credentials", ".ssh/id_ed25519", "Client.P12", ".pypirc"]
    innocent = [".env.example", "env.py", "credentials.py", "id_rsa.pub", ".env/pyvenv.cfg", "ca.pem"]
    assert list(filter(is_named_like_a_credential, telling + innocent)) == telling
