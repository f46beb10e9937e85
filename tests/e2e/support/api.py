"""A client of the HTTP API that checks all it receives against docs/openapi.json."""

import http.client
import json
import os
import select
import socket
import ssl
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote, urlencode, urlsplit

from api_spec import OPERATIONS, Response, check_refusal, check_value
from daemon import Daemon
from driver import Dag, Perdure, Status
from waiting import PATIENCE, eventually

QUICK: Dag = {"tasks": {"greet": {"value": "hello"}}}


class Connection:
    """Sends bytes as they are given."""

    def __init__(self, channel: socket.socket) -> None:
        self.channel = channel

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.channel.close()

    def send(self, data: bytes) -> Self:
        self.channel.sendall(data)
        return self

    @property
    def answered(self) -> bool:
        return bool(select.select([self.channel], [], [], 0)[0])

    def begin(self) -> http.client.HTTPResponse:
        reply = http.client.HTTPResponse(self.channel)
        reply.begin()
        return reply

    def response(self) -> Response:
        with self.begin() as reply:
            return Response(reply.status, reply.headers, reply.read())

    def refusal(self) -> Response:
        response = self.response()
        assert response.status >= 400, response
        check_refusal(response)
        return response


class Events:
    """An open event stream. Iteration ends when the server ends it."""

    def __init__(self, connection: Connection) -> None:
        with connection:  # The reply keeps the socket open.
            self._reply = connection.begin()

        assert self._reply.status == 200, self._reply.read()
        OPERATIONS["streamEvents"].check(Response(200, self._reply.headers, b""))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._reply.close()

    def __iter__(self) -> Iterator[dict[str, Any]]:
        fields: dict[str, str] = {}
        while line := self._reply.readline().decode():
            name, _, value = line.removesuffix("\n").partition(": ")
            if line != "\n" and not line.startswith(":"):
                fields[name] = value
            elif fields:
                event = json.loads(fields.pop("data"))
                check_value({"$ref": "#/components/schemas/Event"}, event)
                assert fields.pop("event") == event["type"] and not fields
                yield event

    def until(self, **fields: Any) -> list[dict[str, Any]]:
        """The events up to and including the first that has these fields."""
        events = []
        for event in self:
            events.append(event)
            if fields.items() <= event.items():
                return events
        raise AssertionError(f"the stream ended without {fields}: {events}")


@dataclass(frozen=True)
class Client:
    """Takes an operation's id, then what stands for its path's placeholders, then its body or query."""

    address: str | Path  # A URL, or the data folder for its socket.
    token: str | None = None
    certificate: Path | None = None

    def bearing(self, token: str | None) -> Self:
        return replace(self, token=token)

    def connect(self) -> Connection:
        if isinstance(self.address, Path):
            channel = socket.socket(socket.AF_UNIX)
            channel.settimeout(PATIENCE)
            folder = os.open(self.address, os.O_PATH)  # Its own path may be too long for a socket's.
            try:
                channel.connect(f"/proc/self/fd/{folder}/api.sock")
            finally:
                os.close(folder)
            return Connection(channel)
        url = urlsplit(self.address)
        channel = socket.create_connection((url.hostname, url.port), PATIENCE)
        if url.scheme == "https":
            context = ssl.create_default_context(cafile=self.certificate)
            channel = context.wrap_socket(channel, server_hostname=url.hostname)
        return Connection(channel)

    def head(self, method: str, target: str, *headers: str) -> bytes:
        bearer = [] if self.token is None else [f"Authorization: Bearer {self.token}"]
        return "\r\n".join([f"{method} {target} HTTP/1.1", "Host: test", *bearer, *headers, "\r\n"]).encode()

    def encode(self, name: str, /, *ids: str, raw: bytes | None = None, **inputs: Any) -> bytes:
        operation = OPERATIONS[name]
        quoted = [quote(each, safe="") for each in ids]
        target = operation.path.format(**dict(zip(operation.parameters("path"), quoted, strict=True)))
        if operation.method == "GET":
            return self.head("GET", target + (f"?{urlencode(inputs)}" if inputs else ""))
        body = raw if raw is not None else json.dumps(inputs).encode() if inputs else b""
        return self.head("POST", target, f"Content-Length: {len(body)}") + body

    def request(self, name: str, /, *ids: str, **inputs: Any) -> Response:
        with self.connect() as connection:
            response = connection.send(self.encode(name, *ids, **inputs)).response()
        OPERATIONS[name].check(response)
        return response

    def __call__(self, name: str, /, *ids: str, **inputs: Any) -> Any:
        """The JSON of a request that must succeed, and whose inputs must therefore be as described."""
        response = self.request(name, *ids, **inputs)
        assert response.status in (200, 201), f"{name} {ids} {inputs}: {response.body!r}"
        if schema := OPERATIONS[name].body_schema:
            check_value(schema, inputs)
        else:
            assert inputs.keys() <= OPERATIONS[name].parameters("query").keys()
        return response.json

    def refusal(self, status: int, name: str, /, *ids: str, **inputs: Any) -> dict[str, str]:
        response = self.request(name, *ids, **inputs)
        assert response.status == status, f"{name} {ids} {str(inputs)[:300]}: {response.body[:1000]!r}"
        return response.error

    def listen(self, **query: str) -> Events:
        return Events(self.connect().send(self.encode("streamEvents", **query)))

    def pages(self, name: str, /, **query: Any) -> Iterator[dict[str, Any]]:
        """Asks for each page only when the one before has been taken."""
        yield (page := self(name, **query))
        while page["next_cursor"] is not None:
            yield (page := self(name, **query, cursor=page["next_cursor"]))

    def ended(self, run: str) -> Status:
        def look() -> Status | None:
            status = self("getRun", run)
            is_suspended = status["state"] == "waiting" and not status["active"]
            return Status(status) if status["ended_at"] or is_suspended else None

        return eventually(look, f"run {run} to end, or to wait for a person or a signal")

    def finish(self, dag: str, run: str, **inputs: Any) -> Status:
        self("startRun", dag=dag, run_id=run, **inputs)
        return self.ended(run)


class Api:
    """A daemon that listens on a loopback port, and its clients."""

    def __init__(self, perdure: Perdure, dags: dict[str, Dag], *flags: str) -> None:
        self.daemon: Daemon = perdure.serve(dags, "--listen", "127.0.0.1:0", *flags)
        self.local = Client(perdure.data)
        self.stranger = Client(self.daemon.url)

    def caller(self, role: str, name: str | None = None) -> Client:
        """A client with a new token."""
        return self.stranger.bearing(self.local("createToken", name=name or role, role=role)["token"])
