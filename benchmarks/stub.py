"""A model and a tool that answer at once, on loopback."""

import base64
import json
import random
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Handler(BaseHTTPRequestHandler):
    """`/turns/N/chat/completions` calls the tool until its Nth answer. `/bytes/N` returns N random bytes of text."""

    protocol_version = "HTTP/1.1"
    wbufsize = -1

    def setup(self) -> None:
        super().setup()
        self.connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def do_POST(self) -> None:
        request = self.rfile.read(int(self.headers["Content-Length"]))
        _, kind, number, *_ = self.path.split("/")
        if kind == "bytes":
            body = base64.b64encode(random.randbytes(int(number)))[: int(number)]
        else:
            body = answer(request.count(b'"tool_call_id"') + 1, int(number))
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        pass


def answer(turn: int, turns: int) -> bytes:
    call = {
        "id": f"call_{turn}",
        "type": "function",
        "function": {"name": "work", "arguments": f'{{"n":{turn}}}'},
    }
    message = {"content": "Done."} if turn >= turns else {"content": None, "tool_calls": [call]}
    usage = {"prompt_tokens": 100, "completion_tokens": 10}
    return json.dumps({"choices": [{"message": message, "finish_reason": "stop"}], "usage": usage}).encode()


class Server(ThreadingHTTPServer):
    request_queue_size = 256


@contextmanager
def serving() -> Iterator[str]:
    """Yields the stub's URL."""
    with Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()
