"""What the loopback server can do with a request."""

import itertools
import json
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from email.message import Message
from typing import Any

from waiting import PATIENCE


@dataclass
class Request:
    endpoint: str
    method: str
    path: str
    headers: Message
    body: bytes
    connection: int

    @property
    def json(self) -> Any:
        return json.loads(self.body)

    @property
    def turn(self) -> int:
        """Of a request to a model: which answer of its conversation it asks for, from 1."""
        return 1 + sum(message["role"] == "assistant" for message in self.json["messages"])

    @property
    def results(self) -> list[str]:
        """Of a request to a model: the tool results in its history."""
        return [message["content"] for message in self.json["messages"] if message["role"] == "tool"]


@dataclass(frozen=True)
class Reply:
    body: Any = ""  # Text and bytes go as they are, an iterator of bytes in chunks, anything else as JSON.
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)

    def encoded(self) -> bytes:
        if isinstance(self.body, bytes):
            return self.body
        return (self.body if isinstance(self.body, str) else json.dumps(self.body)).encode()


# Closes the connection after reading the whole request.
HANG_UP = Reply(status=0)

# A function may wait, and may return None to leave the request to the endpoint's usual behaviour.
Behaviour = Reply | Callable[[Request], Reply | None]


class Hold:
    """Keeps a request waiting until `release`, and then lets it have its usual reply."""

    def __init__(self) -> None:
        self._arrived = threading.Event()
        self._released = threading.Event()

    def __call__(self, _: Request) -> None:
        self._arrived.set()
        self._released.wait()

    def wait(self) -> None:
        assert self._arrived.wait(PATIENCE), "the awaited request never came"

    def release(self) -> None:
        self._released.set()


def completion(message: dict[str, Any], finish_reason: str) -> Reply:
    choice = {"index": 0, "message": {"role": "assistant", **message}, "finish_reason": finish_reason}
    usage = {"prompt_tokens": 10, "completion_tokens": 3, "total_tokens": 13}
    return Reply({"id": "chatcmpl-1", "object": "chat.completion", "choices": [choice], "usage": usage})


def says(text: str, finish_reason: str = "stop") -> Reply:
    return completion({"content": text}, finish_reason)


_call_numbers = itertools.count(1)


def asks(*calls: tuple[str, Any], finish_reason: str = "tool_calls") -> Callable[[Request], Reply]:
    """An answer of (tool, arguments) calls. As with a real provider, their ids are new each time."""

    def answer(_: Request) -> Reply:
        listed = [
            {
                "id": f"call_{next(_call_numbers)}",
                "type": "function",
                "function": {
                    "name": tool,
                    "arguments": given if isinstance(given, str) else json.dumps(given),
                },
            }
            for tool, given in calls
        ]
        return completion({"content": None, "tool_calls": listed}, finish_reason)

    return answer


def provider_error(status: int, code: str = "error", headers: dict[str, str] | None = None) -> Reply:
    return Reply({"error": {"message": f"the provider says {code}", "code": code}}, status, headers or {})
