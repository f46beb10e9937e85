"""An HTTP server that plays OpenAI chat models and HTTP tools, and keeps every request."""

import itertools
import socket
import socketserver
import ssl
import subprocess
import sys
import threading
import traceback
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler
from typing import Any, Self

from replies import HANG_UP, Behaviour, Hold, Reply, Request
from waiting import eventually


class Endpoint:
    def __init__(self, server: "Server", name: str, url: str) -> None:
        self.name = name
        self.url = url
        self._server = server

    @property
    def requests(self) -> list[Request]:
        return [request for request in self._server.requests if request.endpoint == self.name]

    @property
    def count(self) -> int:
        return len(self.requests)

    def reply_to(self, request: Request) -> Reply:
        raise NotImplementedError

    def _new_hold(self) -> Hold:
        self._server.holds.append(hold := Hold())
        return hold

    @staticmethod
    def _first_reply(request: Request, once: list[Behaviour], usual: Behaviour) -> Reply:
        for behaviour in [once.pop(0), usual] if once else [usual]:
            if reply := behaviour(request) if callable(behaviour) else behaviour:
                return reply
        raise AssertionError(f"{request.endpoint} has no reply")


class Tool(Endpoint):
    """Unless told otherwise, it replies with its name and the request's body."""

    def __init__(self, server: "Server", name: str) -> None:
        super().__init__(server, name, f"{server.url}/{name}")
        self._once: list[Behaviour] = []
        self._usual: Behaviour = lambda request: Reply(f"{name} did {request.body.decode()}")

    def always(self, behaviour: Behaviour) -> None:
        self._usual = behaviour

    def next(self, *behaviours: Behaviour) -> None:
        """Each serves one coming request, in order."""
        self._once += behaviours

    def hold_next(self) -> Hold:
        self.next(hold := self._new_hold())
        return hold

    @property
    def arguments(self) -> list[Any]:
        return [request.json for request in self.requests]

    @property
    def keys(self) -> list[str]:
        return [request.headers["Idempotency-Key"] for request in self.requests]

    def reply_to(self, request: Request) -> Reply:
        return self._first_reply(request, self._once, self._usual)


class Model(Endpoint):
    """Answers by the turn that a request's history has reached, so asking again gets the same answer."""

    def __init__(self, server: "Server", name: str) -> None:
        super().__init__(server, name, f"{server.url}/{name}/v1")
        self._once: dict[int, list[Behaviour]] = defaultdict(list)
        self._script: tuple[Behaviour, ...] = ()

    def script(self, *answers: Behaviour) -> None:
        self._script = answers

    def at_turn(self, turn: int, *behaviours: Behaviour) -> None:
        """Each serves one coming request for that turn, in order."""
        self._once[turn] += behaviours

    def hold_turn(self, turn: int) -> Hold:
        self.at_turn(turn, hold := self._new_hold())
        return hold

    def definition(self, **keys: Any) -> dict[str, Any]:
        """Its entry under `models`. Without resends, one failed request is one failed attempt."""
        return {"api": "openai-chat", "name": self.name, "base_url": self.url, "request_retries": 0, **keys}

    @property
    def turns(self) -> list[int]:
        return [request.turn for request in self.requests]

    def reply_to(self, request: Request) -> Reply:
        turn = request.turn
        assert request.path.endswith("/v1/chat/completions")
        assert turn <= len(self._script), f"{self.name} has no answer for turn {turn}"
        # Providers refuse a history in which the results do not match the calls.
        messages = request.json["messages"]
        called = [call["id"] for message in messages for call in message.get("tool_calls") or []]
        assert [message["tool_call_id"] for message in messages if message["role"] == "tool"] == called
        return self._first_reply(request, self._once[turn], self._script[turn - 1])


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: "Server"

    def setup(self) -> None:
        super().setup()
        self.number = next(self.server.connection_numbers)

    def serve(self) -> None:
        length = int(self.headers.get("Content-Length", 0))
        body = self.rfile.read(length)
        name = self.path.partition("?")[0].split("/")[1]
        request = Request(name, self.command, self.path, self.headers, body, self.number)
        reply = self.server.reply_to(request) if len(body) == length else HANG_UP
        if reply is HANG_UP:
            self.close_connection = True
            return
        if isinstance(reply.body, Iterator):
            self.send_head(reply, {"Transfer-Encoding": "chunked"})
            for chunk in itertools.chain(filter(None, reply.body), [b""]):
                self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))
        else:
            content = reply.encoded()
            self.send_head(reply, {"Content-Length": str(len(content))})
            self.wfile.write(content)
        self.server.after_reply(request)

    def send_head(self, reply: Reply, framing: dict[str, str]) -> None:
        self.send_response(reply.status)
        for header, value in ({"Content-Type": "application/json"} | framing | reply.headers).items():
            self.send_header(header, value)
        self.end_headers()

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = serve

    def log_message(self, *_: Any) -> None:
        pass


class Server(socketserver.ThreadingTCPServer):
    """A fault in a behaviour, or a request that nothing expects, fails the test at its end."""

    daemon_threads = True
    request_queue_size = 256

    def __init__(self, tls: ssl.SSLContext | None = None) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_address[1]}"
        self.requests: list[Request] = []
        self.holds: list[Hold] = []
        self.before_reply: Callable[[Request], None] = lambda _: None
        self.after_reply: Callable[[Request], None] = lambda _: None
        self.connection_numbers = itertools.count(1)
        self._endpoints: dict[str, Any] = {}
        self._open: set[socket.socket] = set()
        self._faults: list[str] = []

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        for hold in self.holds:
            hold.release()
        self.shutdown()
        self.server_close()
        assert not self._faults, self._faults[0]

    def model(self, name: str = "main") -> Model:
        return self._endpoints.setdefault(name, Model(self, name))

    def tool(self, name: str) -> Tool:
        return self._endpoints.setdefault(name, Tool(self, name))

    def settle(self) -> None:
        """After the client has died: waits until all that it sent is in `requests`."""
        # Connections are accepted in order, so once this one has ended no earlier one is still queued.
        with socket.create_connection(self.server_address) as probe:
            probe.shutdown(socket.SHUT_WR)
            probe.recv(1)
        eventually(lambda: not self._open, "the connections to close")

    def reply_to(self, request: Request) -> Reply:
        self.requests.append(request)
        try:
            self.before_reply(request)
            return self._endpoints[request.endpoint].reply_to(request)
        except Exception:
            self._faults.append(traceback.format_exc())
            return Reply("the test's server failed", 400)

    def process_request(self, request: Any, client_address: Any) -> None:
        self._open.add(request)
        super().process_request(request, client_address)

    def shutdown_request(self, request: Any) -> None:
        super().shutdown_request(request)
        self._open.discard(request)

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), OSError):  # Tests kill clients on purpose.
            self._faults.append(traceback.format_exc())


@contextmanager
def tls_server(folder, name="IP:127.0.0.1"):
    """Its certificate is cert.pem in the folder."""
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=test"
    files = ["-keyout", "key.pem", "-out", "cert.pem", "-addext", f"subjectAltName={name}"]
    subprocess.run([*make.split(), *files], cwd=folder, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "cert.pem", folder / "key.pem")
    with Server(context) as server:
        yield server
