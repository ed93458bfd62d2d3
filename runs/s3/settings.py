"""The region, keys and address of a bucket, as members write them."""

import re

from accounts.errors import Refused

DEFAULT_REGION = "us-east-1"
_S3_ADDRESS = re.compile(r"s3://([a-z0-9.-]+)(/.*)?")


def checked_region(given: str, url: str) -> str:
    in_host = re.search(r"[/.]s3[.-](?:dualstack\.)?([a-z]{2}(?:-[a-z]+)+-\d+)\.amazonaws\.com", url)
    region = given.strip() or (in_host[1] if in_host else DEFAULT_REGION)
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,63}", region):
        raise Refused.because("This is not a region.", field="region", cure="Write one such as eu-west-1.")
    return region


def checked_keys(access_key: str, secret_key: str) -> dict[str, str] | None:
    keys = {"access_key": access_key.strip(), "secret_key": secret_key.strip()}
    if not any(keys.values()):
        return None
    for field, key in keys.items():
        if not re.fullmatch(r"[!-~]{1,1024}", key):
            raise Refused.because("Give both keys, each in ASCII and without spaces.", field=field)
    return keys


def bucket_address(text: str, region: str) -> str:
    """s3://BUCKET/FOLDER means AWS."""
    if not (short := _S3_ADDRESS.fullmatch(text)):
        return text
    bucket, folder, host = short[1], short[2] or "", f"s3.{region}.amazonaws.com"
    # No certificate covers a bucket's own host if its name has a dot.
    return f"https://{host}/{bucket}{folder}" if "." in bucket else f"https://{bucket}.{host}{folder}"
