"""Watches a framework's MCP call inside the `mcp` library, below the framework's own handling of errors.

Both frameworks can send a failed call again, which a `once` call must never be.
"""

import functools
import importlib
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from perdure._policy import Effect
from perdure._stopping import setting


@dataclass
class _Send:
    tool: str


@dataclass
class McpCall:
    effect: Effect
    sends: list[_Send] = field(default_factory=list)


_watched: ContextVar[McpCall | None] = ContextVar("watched", default=None)


def is_once_call() -> bool:
    return (call := _watched.get()) is not None and call.effect == "once"


@contextmanager
def watching(effect: Effect) -> Iterator[McpCall]:
    _install()
    with setting(_watched, call := McpCall(effect)):
        yield call


def _brings_input(params: object) -> bool:
    """Whether it goes on with a call whose server has asked for more."""
    return any(getattr(params, name, None) is not None for name in ("input_responses", "request_state"))


@functools.cache
def _install() -> None:
    session: Any = importlib.import_module("mcp.client.session").ClientSession
    send_request = session.send_request

    @functools.wraps(send_request)
    async def send_watched(self: object, request: Any, *args: Any, **named: Any) -> Any:
        call, asked = _watched.get(), getattr(request, "root", request)  # mcp 1.x wraps it.
        if call is None or asked.method != "tools/call":
            return await send_request(self, request, *args, **named)
        send = _Send(asked.params.name)
        is_resend = any(each.tool == send.tool for each in call.sends) and not _brings_input(asked.params)
        if is_resend and is_once_call():
            raise RuntimeError(f"{send.tool} failed, and was not sent again since its effect is once")
        call.sends.append(send)
        return await send_request(self, request, *args, **named)

    session.send_request = send_watched
