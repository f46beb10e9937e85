"""How a process stops when the engine tells it to wait.

To raise in one coroutine would cancel the others, and leave their calls' outcomes unknown. So the exception is
held back until all other durable work on the event loop has ended, or has been told to wait too.
"""

import asyncio
import threading
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

from perdure._errors import (
    TaskPaused,
    TaskStoppedError,
    ToolOutcomeUnknownError,
    UnsupportedToolDeferralError,
)

T = TypeVar("T")


class Halt(BaseException):
    """Carries a stop through a framework, which would turn an `Exception` into a message for the model."""

    def __init__(self, stop: BaseException) -> None:
        self.stop = stop


STOPS = (Halt, TaskPaused, TaskStoppedError)

# Work that shows no progress for so long may be waiting for a lock that the stopped coroutine holds.
PATIENCE_SECONDS = 600.0

OnError = Callable[[BaseException], None]

_under_way: dict[asyncio.Future[None], OnError | None] = {}
_enclosing: ContextVar[tuple[asyncio.Future[None], ...]] = ContextVar("enclosing", default=())
_in_framework = ContextVar("in_framework", default=False)
# Set before any of the user's code can have seen a stop, so what is asked until then does not follow from one.
has_stopped = threading.Event()


@contextmanager
def setting(variable: ContextVar[T], value: T) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


def carried(stop: BaseException) -> BaseException:
    return Halt(stop) if _in_framework.get() else stop


def stop_for(failure: Mapping[str, Any] | None) -> BaseException:
    """What to raise for the verdict `wait`, given its error."""
    has_stopped.set()
    stop: BaseException = TaskPaused()
    if failure:
        known = {kind.__name__: kind for kind in (UnsupportedToolDeferralError, ToolOutcomeUnknownError)}
        stop = known.get(failure["type"], TaskStoppedError)(failure["message"], failure["type"])
    return carried(stop)


@asynccontextmanager
async def durable_work(on_error: OnError | None = None) -> AsyncIterator[None]:
    """`on_error` hears of an exception at once, also of a stop that is being held back further in."""
    loop = asyncio.get_running_loop()
    own = loop.create_future()
    _under_way[own] = on_error

    def end(work: asyncio.Future[None], error: BaseException | None = None) -> None:
        if work in _under_way and work.get_loop() is loop:
            if (listener := _under_way.pop(work)) and error:
                listener(error)
            work.set_result(None)

    try:
        with setting(_enclosing, (*_enclosing.get(), own)):
            yield
    except STOPS as stop:
        for work in (*_enclosing.get(), own):
            end(work, stop)
        waited_for: set[asyncio.Future[None]] = set()
        while (
            others := {work for work in _under_way.copy() if work.get_loop() is loop}
        ) and others != waited_for:
            await asyncio.wait(waited_for := others, timeout=PATIENCE_SECONDS)
        raise
    except BaseException as error:
        end(own, error)
        raise
    finally:
        end(own)


@contextmanager
def in_framework() -> Iterator[None]:
    """Inside it stops are raised as `Halt`, and the outermost one raises them as they are."""
    try:
        with setting(_in_framework, True):
            yield
    except Halt as halt:
        if _in_framework.get():
            raise
        raise halt.stop from halt.stop.__cause__


@asynccontextmanager
async def framework_run() -> AsyncIterator[None]:
    with in_framework():
        async with durable_work():
            yield
