"""HTTP to an engine: single requests, and clients that each send the next as soon as one is answered."""

import http.client
import json
import re
import select
import socket
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter
from typing import Any

Json = dict[str, Any]
LENGTH = re.compile(rb"\r\ncontent-length: *(\d+)", re.IGNORECASE)


class RefusedError(OSError):
    """The reply was not the one that was expected."""


@dataclass(frozen=True)
class Call:
    path: str
    body: object
    expected: bytes = b""  # A part of the reply's body.


@dataclass(frozen=True)
class Endpoint:
    address: int | Path  # A port on loopback, or a Unix socket.
    token: str = ""

    def connect(self) -> socket.socket:
        if isinstance(self.address, int):
            connection = socket.create_connection(("127.0.0.1", self.address))
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            return connection
        connection = socket.socket(socket.AF_UNIX)
        try:
            connection.connect(str(self.address))
        except OSError:
            connection.close()
            raise
        return connection

    def headers(self) -> dict[str, str]:
        bearer = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        return {"Host": "127.0.0.1", "Content-Type": "application/json", **bearer}

    def fetch(self, method: str, path: str, body: object = None) -> bytes:
        with closing(http.client.HTTPConnection("127.0.0.1")) as connection:
            connection.sock = self.connect()
            connection.request(method, path, None if body is None else json.dumps(body), self.headers())
            response = connection.getresponse()
            reply = response.read()
        if response.status >= 300:
            raise RefusedError(f"{method} {path}: {response.status} {reply[:1000]!r}")
        return reply

    def get(self, path: str) -> Json:
        return dict(json.loads(self.fetch("GET", path)))

    def post(self, path: str, body: object) -> Json:
        return dict(json.loads(self.fetch("POST", path, body)))

    def call(self, call: Call) -> float:
        """Returns the seconds that it took."""
        began = perf_counter()
        if call.expected not in (reply := self.fetch("POST", call.path, call.body)):
            raise RefusedError(f"{call.path} should have given {call.expected!r}: {reply[:1000]!r}")
        return perf_counter() - began


@dataclass
class Client:
    socket: socket.socket
    expected: bytes = b""
    received: bytes = b""


class Load:
    """A closed loop, which checks every reply. It is light, since it shares the cores with the engine."""

    def __init__(self, endpoint: Endpoint, calls: Iterator[Call], clients: int) -> None:
        self.calls = calls
        self.head = "".join(f"{name}: {value}\r\n" for name, value in endpoint.headers().items())
        self.poller = select.epoll()
        self.clients: dict[int, Client] = {}
        self.answered = 0
        for _ in range(clients):
            client = Client(endpoint.connect())
            self.clients[client.socket.fileno()] = client
            self.poller.register(client.socket, select.EPOLLIN)
            self.send_next(client)

    def run(self, seconds: float) -> None:
        """Returns early once the calls are used up and answered. Calls stay under way between two of these."""
        end = perf_counter() + seconds
        while self.clients and (left := end - perf_counter()) > 0:
            for descriptor, _ in self.poller.poll(left):
                self.read(self.clients[descriptor])

    def finish(self, seconds: float = 3600) -> None:
        self.run(seconds)
        if self.clients:
            raise TimeoutError(f"{len(self.clients)} calls were not answered within {seconds} s")
        self.poller.close()

    def stop(self) -> None:
        """Lets the calls that are under way end."""
        self.calls = iter(())
        self.finish(120)

    def send_next(self, client: Client) -> None:
        call = next(self.calls, None)
        if call is None:
            del self.clients[client.socket.fileno()]
            client.socket.close()
            return
        body = json.dumps(call.body)
        client.expected, client.received = call.expected, b""
        request = f"POST {call.path} HTTP/1.1\r\n{self.head}Content-Length: {len(body)}\r\n\r\n{body}"
        client.socket.sendall(request.encode())

    def read(self, client: Client) -> None:
        arrived = client.socket.recv(65536)
        client.received += arrived
        head, blank, body = client.received.partition(b"\r\n\r\n")
        length = LENGTH.search(head)
        if arrived and (not blank or (length and len(body) < int(length[1]))):
            return
        if not length or not head.startswith(b"HTTP/1.1 2") or client.expected not in body:
            raise RefusedError(f"expected {client.expected!r}, and got {client.received[:1500]!r}")
        self.answered += 1
        self.send_next(client)
