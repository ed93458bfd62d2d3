"""Where an import reads from, as a member gives it."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from accounts.errors import Problem, Refused
from accounts.models import Project
from jobstore.spec.buckets import is_s3_address, s3_address
from jobstore.spec.faults import Invalid
from runs.s3.connections import connection_problems
from storage.models.datasets import OriginKind

OPTIONS = {
    OriginKind.GIT: ("ref", "folder", "token_secret"),
    OriginKind.S3: ("connection",),
    OriginKind.HDFS: ("user_secret", "keytab_secret", "kdc"),
}
MAX_CHARS = 900
_HOST = r"(?:[A-Za-z0-9_-]{1,63}(?:\.[A-Za-z0-9_-]{1,63})*|\[[0-9A-Fa-f:]+\])"
_PORT = r":(?:[1-5]?[0-9]{1,4}|6[0-4][0-9]{3}|65[0-4][0-9]{2}|655[0-2][0-9]|6553[0-5])"
_GIT = re.compile(rf"(?:git:)?(https?://{_HOST}(?:{_PORT})?/[\w./~%+@=,-]+)", re.ASCII)
_HDFS = re.compile(rf"s?webhdfs://{_HOST}{_PORT}(?:/.*)?")
_MISTAKES = (
    (r"[a-z:+]+://[^/]*@", "An address is shown to others, so it cannot hold a user. Give that as a secret."),
    (r"(git:)?(git@|ssh:|(git:)?//)", "Git is fetched over HTTP or HTTPS only. Give that address."),
    (r"(s?web)?hdfs:", "HDFS is read through WebHDFS. Write webhdfs://NAMENODE:9870/PATH, with its port."),
    (r"", "Write git:https://HOST/REPOSITORY, s3://BUCKET/FOLDER or webhdfs://NAMENODE:9870/PATH."),
)


@dataclass(frozen=True)
class Source:
    kind: OriginKind
    address: str
    options: dict[str, str]

    @property
    def secrets(self) -> dict[str, str]:
        """The name of each, by its option."""
        return {option: name for option, name in self.options.items() if option.endswith("_secret")}


def checked_source(project: Project, text: str, options: Mapping[str, str]) -> Source:
    given = {option: value.strip() for option, value in options.items() if value.strip()}
    for field, value in {"source": text.strip(), **given}.items():
        if len(value) > MAX_CHARS or not value.isprintable():
            raise Refused.because(f"This takes one line of at most {MAX_CHARS} characters.", field=field)
    source = Source(*_kind_and_address(text.strip()), given)
    if problems := list(_problems(project, source)):
        raise Refused(problems)
    return source


def _kind_and_address(text: str) -> tuple[OriginKind, str]:
    if git := _GIT.fullmatch(text):
        return OriginKind.GIT, git[1]
    if _HDFS.fullmatch(text):
        return OriginKind.HDFS, text
    if is_s3_address(text):
        try:
            return OriginKind.S3, s3_address(text)
        except Invalid:
            raise Refused.because("Write a folder in S3 as s3://BUCKET/FOLDER.", field="source") from None
    raise Refused.because(next(cure for sign, cure in _MISTAKES if re.match(sign, text)), field="source")


def _problems(project: Project, source: Source) -> Iterator[Problem]:
    options = source.options
    for option in (option for option in options if option not in OPTIONS[source.kind]):
        yield Problem(f"An import from {source.kind.label} does not take this.", option, "Leave it out.")
    for option, name in source.secrets.items():
        if not project.secrets.filter(name=name).exists():
            # Not by its name, which may be a token that was pasted here.
            cure = "Store the value under Settings > Secrets, and give its name."
            yield Problem("The project has no secret of this name.", option, cure)
    if "connection" in options:
        yield from connection_problems(project, options["connection"], "connection")
    elif source.kind == OriginKind.S3:
        yield Problem("An import from S3 needs a connection.", "connection", "See Data > Connections.")
    if "keytab_secret" in options and "user_secret" not in options:
        yield Problem("A keytab needs the secret that holds its principal.", "user_secret")
    if "kdc" in options and not (
        "keytab_secret" in options and re.fullmatch(f"{_HOST}({_PORT})?", options["kdc"])
    ):
        yield Problem("A KDC goes with a keytab, and is written HOST or HOST:PORT.", "kdc")
