"""Folders in S3, which a job reaches through one of its project's connections."""

import re
from collections.abc import Iterator, Mapping
from typing import Annotated

from pydantic import BeforeValidator, Field

from jobstore.spec.faults import Fault, invalid
from jobstore.spec.scalars import resolved, shown
from jobstore.spec.section import Section, line, one_line

SCHEME = "s3://"
_BUCKET = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{1,253}[A-Za-z0-9]")


def is_s3_address(value: object) -> bool:
    return isinstance(text := resolved(value), str) and text.strip().startswith(SCHEME)


def split_s3_address(address: str) -> tuple[str, str]:
    """The bucket, and a prefix that is empty or ends in a slash, so that `data` leaves out `data2/`."""
    bucket, _, folder = address.removeprefix(SCHEME).rstrip("/").partition("/")
    return bucket, folder and f"{folder}/"


def s3_address(value: object) -> str:
    text = one_line(value, 900)
    bucket, prefix = split_s3_address(text)
    if not is_s3_address(text) or not _BUCKET.fullmatch(bucket) or {".", ".."} & set(prefix.split("/")):
        raise invalid(f"{shown(text)} is not a folder in S3.", "Write it as s3://BUCKET/FOLDER.")
    return text


def code_in(value: object) -> str:
    """A folder beside the job file, or one in S3."""
    return s3_address(value) if is_s3_address(value) else one_line(value, 1000)


S3Address = Annotated[str, BeforeValidator(s3_address)]
ConnectionName = Annotated[str, line(63)]


class BucketFolder(Section):
    """A folder in S3."""

    s3: S3Address = Field(default="", description="Its address, as s3://BUCKET/FOLDER.")
    connection: ConnectionName = Field(default="", description="The project's connection that opens it.")

    @classmethod
    def conflicts(cls, given: Mapping[str, object]) -> Iterator[Fault]:
        for key in (key for key in cls.model_fields if key not in given):
            yield Fault(f"The key {key} is missing.", "Write {s3: s3://BUCKET/FOLDER, connection: NAME}.")

    def to_data(self) -> dict[str, object]:
        return self.changed()


def code_conflicts(given: Mapping[str, object]) -> Iterator[Fault]:
    if is_s3_address(given.get("code")) and "code_connection" not in given:
        yield Fault("Code in S3 needs a connection.", "Add code_connection: NAME.", ("code",))
    if "code_connection" in given and not is_s3_address(given.get("code")):
        cure = "Remove it, or write code: s3://BUCKET/FOLDER."
        yield Fault("A connection is for code in S3.", cure, ("code_connection",))
