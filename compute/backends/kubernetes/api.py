"""Requests to one cluster through the official client, as plain JSON: its models cost 25 MB and are slow."""

import base64
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import orjson
import urllib3
from kubernetes import client, config

from compute.backends.base import Unreachable

Object = dict[str, Any]

TIMEOUTS = (3, 10)  # seconds to connect, and between bytes
WATCH_SECONDS = 15  # a watch is renewed this often, which bounds how long a silent outage goes unnoticed
_SILENT = "its API server does not answer"


class Rejected(Exception):
    """The cluster understood the request and said no."""

    def __init__(self, status: Object) -> None:
        super().__init__(status.get("message", ""))
        self.code, self.reason = status.get("code"), status.get("reason")


class Api:
    def __init__(self, name: str, kubeconfig: str) -> None:
        """With no kubeconfig, it uses the service account of the pod in which the server runs."""
        self.name = name
        configuration = self.configuration = client.Configuration()
        try:
            if kubeconfig:
                config.load_kube_config_from_dict(_with_files(kubeconfig), None, configuration, False)
            else:
                config.load_incluster_config(configuration)
        except (config.ConfigException, ValueError, TypeError) as error:
            how = "its kubeconfig is unusable" if kubeconfig else "this server does not run in a pod"
            raise self.outage(f"{how} ({error})") from None
        configuration.retries = False
        configuration.connection_pool_maxsize = 32
        self._client = client.ApiClient(configuration)

    def outage(self, why: str) -> Unreachable:
        return Unreachable(f"The cluster {self.name} cannot be reached: {why.rstrip('.')}.")

    def call(self, method: str, path: str, body: Object | None = None, **query: object) -> Object:
        with self._response(method, path, body, query, TIMEOUTS) as response:
            return dict(orjson.loads(response.data))

    def list(self, path: str, **query: Any) -> list[Object]:
        return [item for page in self.pages(path, **query) for item in page["items"] or ()]

    def pages(self, path: str, **query: Any) -> Iterator[Object]:
        while True:
            yield (page := self.call("GET", path, limit=500, **query))
            if not page["metadata"].get("continue"):
                return
            query["continue"] = page["metadata"]["continue"]

    def watch(self, path: str, version: str, **query: object) -> Iterator[Object]:
        query |= {"watch": "true", "allowWatchBookmarks": "true"}
        query |= {"resourceVersion": version, "timeoutSeconds": WATCH_SECONDS}
        with self._response("GET", path, None, query, (TIMEOUTS[0], WATCH_SECONDS + 5)) as response:
            for line in response:
                event = orjson.loads(line)
                if event["type"] == "ERROR":
                    raise Rejected(event["object"])
                yield event

    @contextmanager
    def _response(
        self, method: str, path: str, body: Object | None, query: dict[str, object], timeouts: tuple[int, int]
    ) -> Iterator[urllib3.BaseHTTPResponse]:
        kind = "application/strategic-merge-patch+json" if method == "PATCH" else "application/json"
        request = self._client.param_serialize(
            method,
            path,
            query_params=list(query.items()),
            header_params={"Accept": "application/json", "Content-Type": kind},
            body=body,
            auth_settings=["BearerToken"],
        )
        try:
            response = self._client.call_api(*request, _request_timeout=timeouts).response
            if response.status == 401:
                raise self.outage("it does not accept the credentials")
            if response.status >= 300:
                raise self._failure(response)
            yield response
        except orjson.JSONDecodeError:
            raise self.outage("what answers at its address does not speak its API") from None
        except client.ApiException as error:  # how the client reports a fault of TLS
            detail = error.reason.splitlines()[-1]
            raise self.outage(_SILENT if "EOF" in detail else f"TLS failed ({detail})") from None
        except (urllib3.exceptions.HTTPError, OSError):
            raise self.outage(_SILENT) from None

    def _failure(self, response: urllib3.BaseHTTPResponse) -> Exception:
        status = orjson.loads(response.data) if response.data.startswith(b"{") else {}
        # Only the API server's own "not found" may count as one, never a proxy's.
        if status.get("kind") != "Status":
            return self.outage(f"what answers at its address gives status {response.status}")
        if response.status == 429 or response.status >= 500:
            return self.outage(f"it answers with status {response.status} ({status.get('message')})")
        return Rejected(status)


def _with_files(kubeconfig: str) -> Object:
    """The client takes certificates and keys only from files. These are in memory, not on disk."""
    loaded: Object = json.loads(kubeconfig)
    for section in (loaded["clusters"][0]["cluster"], loaded["users"][0]["user"]):
        for key in [key for key in section if key.endswith("-data")]:
            descriptor = os.memfd_create(key)
            os.write(descriptor, base64.b64decode(section.pop(key)))
            section[key.removesuffix("-data")] = f"/proc/self/fd/{descriptor}"
    return loaded
