"""OTLP/HTTP, in its JSON encoding: names in lowerCamelCase, 64-bit integers as strings, enums as numbers."""

import gzip
from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Any

import httpx
import orjson

from runs.logs.chunks import Line, joined, uncoloured
from runs.logs.search import error_numbers
from runs.logs.shipping import protocol
from runs.logs.shipping.protocol import Carrier, NotTaken, Rejection, TooMany, answer, credentials_of
from runs.models import Run
from runs.models.logs import LogDestination
from runs.outbound.requests import send

PATH = "/v1/logs"
OWN_HEADERS = {"Content-Type": "application/json", "Content-Encoding": "gzip"}
_ERROR = {"severityNumber": 17, "severityText": "ERROR"}


def export_request(run: Run, lines: Sequence[Line]) -> dict[str, Any]:
    """A resource for each replica of each attempt."""
    plain = uncoloured(joined([line.text for line in lines]))
    errors, records = set(error_numbers(plain, 0)), defaultdict(list)
    for index, (line, text) in enumerate(zip(lines, plain.decode().split("\n"), strict=False)):
        nanoseconds = line.time * 10**6
        record = {
            "timeUnixNano": str(nanoseconds if nanoseconds < 2**63 else 0),  # 0 is "unknown"
            "body": {"stringValue": text},
            "attributes": [{"key": "runyard.line", "value": {"intValue": str(line.number)}}],
        }
        records[line.attempt, line.replica].append(record | _ERROR if index in errors else record)
    return {
        "resourceLogs": [
            {
                "resource": {"attributes": _attributes(run, *source)},
                "scopeLogs": [{"scope": {"name": "runyard"}, "logRecords": own}],
            }
            for source, own in records.items()
        ]
    }


def _attributes(run: Run, attempt: int, replica: str) -> list[dict[str, Any]]:
    values: Mapping[str, str | int] = {
        "service.name": run.name,
        "service.namespace": run.project.path,
        "service.instance.id": f"{run.pk}/{attempt}/{replica}",
        "runyard.run.id": run.pk,
        "runyard.run.number": run.number,
        "runyard.attempt": attempt,
        "runyard.replica": replica,
    }
    return [
        {"key": key, "value": {"intValue" if isinstance(value, int) else "stringValue": str(value)}}
        for key, value in values.items()
    ]


def _export(destination: LogDestination, run: Run, lines: Sequence[Line]) -> Rejection | None:
    body = gzip.compress(orjson.dumps(export_request(run, lines)), 1)
    headers = credentials_of(destination) | OWN_HEADERS
    reply = send("POST", httpx.URL(destination.url), headers, body, seconds=protocol.REQUEST_SECONDS)
    try:
        document = dict(orjson.loads(reply.body))
    except (ValueError, TypeError):
        is_text = reply.headers.get("Content-Type", "").startswith("text/plain")
        document = {"message": reply.body.decode(errors="replace")} if is_text else {}
    if 200 <= reply.status < 300:
        if reply.headers.get("Content-Type", "").startswith("text/html") and reply.body:
            raise NotTaken(f"It answered with a web page. An OTLP address usually ends in {PATH}.", reply)
        partly = document.get("partialSuccess")
        count = str(partly.get("rejectedLogRecords", 0)) if isinstance(partly, dict) else "0"
        if not isinstance(partly, dict) or not count.isdecimal() or not int(count[:18]):
            return None
        return Rejection(
            min(int(count[:18]), len(lines)), answer(destination, reply, partly.get("errorMessage"))
        )
    message = answer(destination, reply, document.get("message"))
    if reply.status == 413 and len(lines) > 1:
        raise TooMany
    if reply.status in (400, 413):  # OTLP forbids sending bad data again
        return Rejection(len(lines), message)
    if reply.status in (404, 405) and not destination.url.endswith(PATH):
        message += f" An OTLP address usually ends in {PATH}."
    raise NotTaken(message, reply)


CARRIER = Carrier(_export, most_lines=5000, most_chars=2**20, gathering=timedelta(seconds=5))
