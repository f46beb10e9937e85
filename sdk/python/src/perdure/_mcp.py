"""Watches a framework's MCP call inside the `mcp` library, below the framework's own handling of errors.

Both frameworks can send a failed call again, which a `once` call must never be. They also hide what came back:
Strands turns errors into text, and the Agents SDK passes `isError` off as a result. And mcp 2.x makes up JSON-RPC
errors for HTTP replies, such as "invalid request" for a 303, which would pass for proof that nothing was done.
"""

import functools
import importlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from perdure._observations import (
    ERROR_RESULT,
    LOST,
    REFUSED,
    Observation,
    reportable,
    rpc_code_of,
    seen_in_reply,
    was_refused,
)
from perdure._policy import Effect
from perdure._stopping import setting


@dataclass
class _Send:
    """One request of the method tools/call."""

    tool: str
    result: Any = None
    rpc_code: int | None = None
    is_posted: bool = False
    was_refused: bool = False
    response: Any = None  # HTTP's.

    def is_error_result(self) -> bool:
        return any(getattr(self.result, name, False) for name in ("is_error", "isError"))

    def _is_code_the_servers(self) -> bool:
        if self.response is None:
            return not self.is_posted
        if (
            self.response.status_code == 200
            and "text/event-stream" in self.response.headers.get("content-type", "").lower()
        ):
            # The library's stand-in for an event that it could not read.
            return bool(self.rpc_code != importlib.import_module("mcp.types").PARSE_ERROR)
        with suppress(Exception):  # The body is unread, or no error of JSON-RPC.
            return bool(self.response.json()["error"]["code"] == self.rpc_code)
        return False

    def seen(self) -> list[Observation]:
        if self.result is not None:  # After any other result, the rest of the exchange was lost.
            return [ERROR_RESULT if self.is_error_result() else LOST]
        seen = []
        if self.response is not None and not self.response.is_success:
            seen.append(seen_in_reply(self.response.status_code, self.response.headers))
        if self.rpc_code is not None and self._is_code_the_servers():
            seen.append({"rpc_code": self.rpc_code})
        return seen or [REFUSED if self.was_refused else LOST]


@dataclass
class McpCall:
    effect: Effect
    sends: list[_Send] = field(default_factory=list)

    def is_error_result(self) -> bool:
        return bool(self.sends) and self.sends[-1].is_error_result()

    def seen(self) -> list[Observation]:
        """For a call that did not succeed. Empty if no request was seen."""
        return reportable([each for send in self.sends for each in send.seen()])


_watched: ContextVar[McpCall | None] = ContextVar("watched", default=None)
_sending: ContextVar[_Send | None] = ContextVar("sending", default=None)
_posting: ContextVar[_Send | None] = ContextVar("posting", default=None)


def is_once_call() -> bool:
    return (call := _watched.get()) is not None and call.effect == "once"


@contextmanager
def watching(effect: Effect) -> Iterator[McpCall]:
    _watch_requests()
    _watch_posts()
    with setting(_watched, call := McpCall(effect)):
        yield call


def _brings_input(params: object) -> bool:
    """Whether it goes on with a call whose server has asked for more."""
    return any(getattr(params, name, None) is not None for name in ("input_responses", "request_state"))


@functools.cache
def _watch_requests() -> None:
    session: Any = importlib.import_module("mcp.client.session").ClientSession
    send_request = session.send_request

    @functools.wraps(send_request)
    async def send_watched(self: object, request: Any, *args: Any, **named: Any) -> Any:
        call, asked = _watched.get(), getattr(request, "root", request)  # mcp 1.x wraps it.
        if call is None or asked.method != "tools/call":
            return await send_request(self, request, *args, **named)
        send = _Send(asked.params.name)
        if _brings_input(asked.params):
            call.sends = [each for each in call.sends if each.result is None]
        elif is_once_call() and any(each.tool == send.tool for each in call.sends):
            raise RuntimeError(f"{send.tool} failed, and was not sent again since its effect is once")
        call.sends.append(send)
        try:
            with setting(_sending, send):
                send.result = await send_request(self, request, *args, **named)
        except Exception as error:
            send.rpc_code = rpc_code_of(error)
            raise
        return send.result

    session.send_request = send_watched


async def _note_response(response: object) -> None:
    if send := _posting.get():
        send.response = response


@functools.cache
def _watch_posts() -> None:
    """mcp 2.x posts a message in its sender's context. In 1.x an HTTP error ends the session instead."""
    transport: Any = importlib.import_module("mcp.client.streamable_http").StreamableHTTPTransport
    post = transport._handle_post_request

    @functools.wraps(post)
    async def post_watched(self: object, context: Any) -> Any:
        send = _sending.get()
        if send is None or getattr(context.session_message.message, "method", None) != "tools/call":
            return await post(self, context)
        if _note_response not in (hooks := context.client.event_hooks["response"]):
            hooks.insert(0, _note_response)
        send.is_posted = True
        try:
            with setting(_posting, send):
                return await post(self, context)
        except Exception as error:
            # What came before, such as a 307, does not speak for the request that broke off.
            send.was_refused, send.response = send.response is None and was_refused(error), None
            raise

    transport._handle_post_request = post_watched
