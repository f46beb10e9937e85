"""JSON over HTTP, with a connection for each request. No proxy is used, and nothing is sent twice."""

import http.client
import json
import os
import socket
import ssl
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from perdure._errors import ApiError

CONNECT_SECONDS = 30


def encode_body(body: object) -> bytes:
    return json.dumps(body, ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode(
        errors="replace"
    )


class _LocalConnection(http.client.HTTPConnection):
    def __init__(self, path: Path) -> None:
        super().__init__("localhost")
        self._path = path

    def connect(self) -> None:
        self.sock = socket.socket(socket.AF_UNIX)
        # A socket's path may have 107 bytes, and its folder's may be longer.
        folder = os.open(self._path.parent, os.O_PATH)
        try:
            self.sock.connect(f"/proc/self/fd/{folder}/{self._path.name}")
        finally:
            os.close(folder)


@dataclass(frozen=True)
class Endpoint:
    address: str | Path  # A URL, or a Unix socket.
    token: str = field(default="", repr=False)
    tls: ssl.SSLContext | None = None

    def _connection(self) -> tuple[http.client.HTTPConnection, str]:
        if isinstance(self.address, Path):
            return _LocalConnection(self.address), ""
        url = urlsplit(self.address)
        if url.scheme == "http":
            return http.client.HTTPConnection(url.netloc, timeout=CONNECT_SECONDS), url.path.rstrip("/")
        if url.scheme == "https":
            secure = http.client.HTTPSConnection(url.netloc, timeout=CONNECT_SECONDS, context=self.tls)
            return secure, url.path.rstrip("/")
        raise ApiError(
            f"{self.address!r} is not a server's URL; write it like http://HOST:PORT", "UsageError"
        )

    @contextmanager
    def open(self, method: str, target: str, body: object = None) -> Iterator[http.client.HTTPResponse]:
        """Gives a response of status 2xx, however long it takes."""
        content = None if body is None else encode_body(body)
        headers = {"Content-Type": "application/json"}
        if self.token:
            headers["Authorization"] = f"Bearer {self.token}"
        connection, prefix = self._connection()
        with closing(connection):
            try:
                connection.connect()
            except OSError as error:
                message = f"cannot reach Perdure at {self.address} ({error}); is it running?"
                raise ApiError(message, "ConnectionError") from error
            connection.sock.settimeout(None)
            try:
                connection.request(method, prefix + target, content, headers)
                with connection.getresponse() as response:
                    if response.status // 100 != 2:
                        raise _refusal(response)
                    yield response
            except (OSError, http.client.HTTPException) as error:
                message = f"the connection to {self.address} was lost ({error}); the request may have been carried out"
                raise ApiError(message, "ToolOutcomeUnknownError") from error

    def call(self, method: str, target: str, body: object = None) -> Any:
        with self.open(method, target, body) as response:
            return json.loads(response.read())


def _refusal(response: http.client.HTTPResponse) -> ApiError:
    try:
        error = json.loads(response.read())["error"]
        return ApiError(error["message"], error["type"], response.status)
    except (ValueError, LookupError, TypeError):
        return ApiError(
            f"the reply (status {response.status}) is not Perdure's; check the URL",
            "HttpStatusError",
            response.status,
        )
