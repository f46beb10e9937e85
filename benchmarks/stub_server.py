"""A model and a tool on loopback, the same for every engine. Usage: stub_server.py PORT

POST /v1/chat/completions  The model `stub-N` calls the tool N times, and then says "done after N".
POST /tool, /tool/BYTES    Returns random text in base64: 1,024 bytes of JSON, or that many.
POST /control              Changes the members of `Settings` that it is given, and returns the counters.

It shares the cores with the engine, so it searches a request's bytes rather than parse its JSON.
"""

import base64
import json
import random
import re
import select
import socket
import sys
import time
from collections import deque
from dataclasses import dataclass, field, replace

MODEL = re.compile(rb'"model": ?"stub-(\d+)"')
LAST_RESULT = re.compile(rb'"tool_call_id": ?"call_(\d+)"')
LENGTH = re.compile(rb"\r\ncontent-length: *(\d+)", re.IGNORECASE)
ANSWER = (
    b'{"id":"stub","object":"chat.completion","created":0,"model":"stub","choices":[{"index":0,'
    b'"message":{"role":"assistant",%s},"finish_reason":"%s"}],'
    b'"usage":{"prompt_tokens":100,"completion_tokens":10,"total_tokens":110}}'
)
CALL = (
    b'"content":null,"tool_calls":[{"id":"call_%d","type":"function",'
    b'"function":{"name":"lookup","arguments":"{\\"turn\\":%d}"}}]'
)
TEXT = base64.b64encode(random.randbytes(12 << 20))


@dataclass
class Settings:
    model_seconds: float = 0  # That each answer takes.
    refuses_last: bool = False  # The final answer is a status 400.
    timing: bool = False  # Keeps the time from each request to the next of its run. For one run at a time.
    keeps_arrivals: bool = False  # Keeps the time of each request, by `perf_counter`.


@dataclass
class Peer:
    socket: socket.socket
    received: bytearray = field(default_factory=bytearray)
    body_at: int = 0
    ends_at: int = 0  # Of the request. Zero until its head is whole.


def response(body: bytes, status: bytes = b"200 OK") -> bytes:
    return b"HTTP/1.1 %s\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s" % (
        status,
        len(body),
        body,
    )


class Stub:
    def __init__(self, port: int) -> None:
        self.listener = socket.create_server(("127.0.0.1", port), backlog=16384)
        self.listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.listener.setblocking(False)
        self.poller = select.epoll()
        self.poller.register(self.listener, select.EPOLLIN)
        self.peers: dict[int, Peer] = {}
        self.scratch = memoryview(bytearray(1 << 20))
        self.settings = Settings()
        self.held: deque[tuple[float, Peer, bytes]] = deque()
        self.steps = self.most_held = 0
        self.last_arrival = 0.0
        self.gaps: list[float] = []
        self.arrivals: list[float] = []

    def serve(self) -> None:
        while True:
            wait = max(0, self.held[0][0] - time.monotonic()) if self.held else -1
            for descriptor, _ in self.poller.poll(wait):
                if peer := self.peers.get(descriptor):
                    self.read(peer)
                else:
                    self.accept()
            while self.held and self.held[0][0] <= time.monotonic():
                self.send(*self.held.popleft()[1:])

    def accept(self) -> None:
        while True:
            try:
                accepted, _ = self.listener.accept()
            except BlockingIOError:
                return
            self.peers[accepted.fileno()] = Peer(accepted)
            self.poller.register(accepted, select.EPOLLIN)

    def read(self, peer: Peer) -> None:
        try:
            count = peer.socket.recv_into(self.scratch)
        except ConnectionError:
            count = 0
        if count == 0:
            del self.peers[peer.socket.fileno()]
            peer.socket.close()
            return
        request = peer.received
        request += self.scratch[:count]
        if not peer.ends_at and (blank := request.find(b"\r\n\r\n")) >= 0:
            length = LENGTH.search(request, 0, blank)
            peer.body_at = blank + 4
            peer.ends_at = peer.body_at + (int(length[1]) if length else 0)
        if peer.ends_at and len(request) >= peer.ends_at:
            peer.received, peer.ends_at = bytearray(), 0
            self.handle(peer, request)

    def handle(self, peer: Peer, request: bytearray) -> None:
        if request.startswith(b"POST /tool"):
            self.count(is_first=False)
            size = int(request[11 : request.index(b" ", 11)]) if request[10] == ord("/") else 1024
            start = random.randrange(len(TEXT) - size)
            self.send(peer, response(b'{"result":"%s"}' % TEXT[start : start + size - 13]))
        elif request.startswith(b"POST /control"):
            self.send(peer, response(self.control(json.loads(request[peer.body_at :]))))
        elif self.settings.model_seconds:
            self.held.append((time.monotonic() + self.settings.model_seconds, peer, self.answer(request)))
            self.most_held = max(self.most_held, len(self.held))
        else:
            self.send(peer, self.answer(request))

    def answer(self, request: bytearray) -> bytes:
        model = MODEL.search(request)
        if not model:
            return response(b'{"error":{"message":"no such model"}}', b"404 Not Found")
        last = LAST_RESULT.match(request, max(0, request.rfind(b'"tool_call_id"')))
        turn = int(last[1]) + 1 if last else 0
        self.count(is_first=turn == 0)
        if turn < int(model[1]):
            return response(ANSWER % (CALL % (turn, turn), b"tool_calls"))
        if self.settings.refuses_last:
            return response(b'{"error":{"message":"refused"}}', b"400 Bad Request")
        return response(ANSWER % (b'"content":"done after %d"' % turn, b"stop"))

    def count(self, *, is_first: bool) -> None:
        self.steps += 1
        if self.settings.keeps_arrivals:
            self.arrivals.append(time.perf_counter())
        if self.settings.timing:
            now = time.perf_counter()
            if not is_first:
                self.gaps.append(now - self.last_arrival)
            self.last_arrival = now

    def control(self, changes: dict[str, bool]) -> bytes:
        self.settings = replace(self.settings, **changes)
        gaps: list[float] = []
        if not self.settings.timing:
            gaps, self.gaps = self.gaps, []
        arrivals: list[float] = []
        if not self.settings.keeps_arrivals:
            arrivals, self.arrivals = self.arrivals, []
        counters = {"steps": self.steps, "most_held": self.most_held, "gaps": gaps, "arrivals": arrivals}
        return json.dumps(counters).encode()

    @staticmethod
    def send(peer: Peer, reply: bytes) -> None:
        try:
            peer.socket.sendall(reply)
        except OSError:
            return  # The engine has gone, which `read` will notice.


if __name__ == "__main__":
    Stub(int(sys.argv[1])).serve()
