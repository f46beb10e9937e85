"""The client of the engine's step protocol. The engine decides; this passes requests on and does as it is told."""

import asyncio
import contextlib
import os
import threading
import time
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import Future
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from perdure._errors import ApiError
from perdure._http import Endpoint, encode_body
from perdure._outcomes import ending_for, is_interruption
from perdure._patience import SENDER_THREAD, Patience, note_progress, running_step
from perdure._stopping import durable_work, setting, stop_for

Message = dict[str, Any]

_LARGEST_ENDING_MIB = 32
current_key: ContextVar[str | None] = ContextVar("idempotency_key", default=None)
# The innermost tool's step that is running, unless one around it has an effect; and whether it has one.
_within: ContextVar[tuple[int, bool] | None] = ContextVar("within", default=None)


def in_task() -> bool:
    """Whether this process runs as a task of the engine."""
    return bool(os.environ.get("PERDURE_STEP_TOKEN"))


def idempotency_key() -> str | None:
    """Inside a tool: a key that is the same for every send of this call. None for a read, and outside a task.

    In an undo it is that undo's own, and in a check that of what it looks for.
    """
    return current_key.get()


def enclosing_step() -> int | None:
    if within := _within.get():
        return within[0]
    return int(os.environ.get("PERDURE_STEP_WITHIN") or 0) or None


def post(route: str, body: Message) -> Message:
    if not (url := os.environ.get("PERDURE_STEP_URL")):
        raise ApiError(
            "the engine cannot listen on 127.0.0.1; is the loopback interface up?", "ConfigurationError"
        )
    reply: Message = Endpoint(url, os.environ["PERDURE_STEP_TOKEN"]).call(
        "POST", f"/api/v1/steps{route}", body
    )
    if reply["verdict"] != "later":
        note_progress()
    return reply


def _decline(reply: Message) -> None:
    """Gives back a step that was let go and will not be taken."""
    if reply["verdict"] == "go" and "step" in reply:
        post(
            f"/{reply['step']}/finish",
            {"outcome": "not_sent", "error": "the call was cancelled before it began"},
        )


async def post_async(route: str, body: Message) -> Message:
    """On a thread of its own: in a pool, requests that wait for a key could shut out the one that frees it."""
    sent: Future[Message] = Future()
    sent.set_running_or_notify_cancel()

    def send() -> None:
        try:
            sent.set_result(post(route, body))
        except Exception as error:
            sent.set_exception(error)

    def give_back(done: Future[Message]) -> None:
        if done.exception() is None:
            _decline(done.result())

    threading.Thread(target=send, name=SENDER_THREAD, daemon=False).start()
    try:
        return await asyncio.wrap_future(sent)
    except asyncio.CancelledError:
        sent.add_done_callback(give_back)
        raise


def post_patiently(route: str, body: Message) -> Message:
    patience = Patience(is_async=False)
    while (reply := post(route, body | patience.for_next_send()))["verdict"] == "later":
        for seconds in patience.pauses():
            time.sleep(seconds)
    return reply


async def post_patiently_async(route: str, body: Message) -> Message:
    patience = Patience(is_async=True)
    while (reply := await post_async(route, body | patience.for_next_send()))["verdict"] == "later":
        for seconds in patience.pauses():
            await asyncio.sleep(seconds)
    return reply


def _within_limit(ending: Message) -> Message:
    if len(encode_body(ending)) <= _LARGEST_ENDING_MIB << 20:
        return ending
    why = f"its result is over the limit of {_LARGEST_ENDING_MIB} MiB; write large results to a file"
    return {"outcome": "unknown", "error": why}


@dataclass
class Step:
    """`act` gets the reply that says go, and returns the step's ending. Both ways to take it return the reply
    that says what was recorded, and raise if the process must stop."""

    intent: Message
    on_wait: Callable[[], None] | None = None  # Called when the engine has told this very step to wait.
    error: BaseException | None = None  # What the last try in this process raised.

    @property
    def acts(self) -> bool:
        return self.intent.get("effect") in ("once", "idempotent")

    def take(self, act: Callable[[Message], Message]) -> Message:
        reply = (post_patiently if self.acts else post)("", self.intent)
        while reply["verdict"] == "go":
            self.error = None
            try:
                time.sleep(reply.get("delay_seconds", 0))
                with self._running(reply):
                    ending = _within_limit(act(reply))
            except BaseException as error:
                self.error, ending = error, ending_for(error, self.acts)
            reply = post(f"/{reply['step']}/finish", ending)
            if self.error and is_interruption(self.error):
                _decline(reply)
                raise self.error
        return self._conclude(reply)

    async def take_async(self, act: Callable[[Message], Awaitable[Message]]) -> Message:
        async with durable_work():
            reply = await (post_patiently_async if self.acts else post_async)("", self.intent)
            while reply["verdict"] == "go":
                self.error = None
                try:
                    if delay := reply.get("delay_seconds"):
                        await asyncio.sleep(delay)
                    with self._running(reply):
                        ending = _within_limit(await act(reply))
                except BaseException as error:
                    self.error, ending = error, ending_for(error, self.acts)
                if self.error and is_interruption(self.error):
                    # Not awaited, since the event loop may be closing.
                    _decline(post(f"/{reply['step']}/finish", ending))
                    raise self.error
                reply = await post_async(f"/{reply['step']}/finish", ending)
            return self._conclude(reply)

    @contextlib.contextmanager
    def _running(self, go: Message) -> Iterator[None]:
        within = _within.get()
        if self.intent.get("kind", "tool") == "tool" and not (within and within[1]):
            within = go["step"], self.acts
        with running_step(), setting(current_key, go.get("idempotency_key")), setting(_within, within):
            yield

    def _conclude(self, reply: Message) -> Message:
        if reply["verdict"] == "wait":
            if self.on_wait:
                self.on_wait()
            raise stop_for(reply["error"]) from self.error
        return reply


def succeeded(result: str) -> Message:
    return {"outcome": "succeeded", "result": result}


async def note_step(intent: Message, result: str) -> Message:
    """Takes a step that does nothing, to put a fact in the journal or to have a person approve it."""

    async def act(_: Message) -> Message:
        return succeeded(result)

    return await Step({**intent, "effect": "read"}).take_async(act)


async def report_fault(
    type: str, error: BaseException, *, retryable: bool, answer: int | None = None
) -> None:
    """Says why the process is about to fail, if it does. That `answer` is then asked for again."""
    fault = {"type": type, "message": str(error) or type, "retryable": retryable, "answer": answer}
    with contextlib.suppress(ApiError):  # The fault itself is the one to raise.
        await post_async("/fault", fault)
