"""Waits for a retry's other threads and tasks.

A new call of a tool may be a changed form of a recorded one, which needs a person. But another thread may be about
to ask for that recorded call. The engine then answers `later`, so that the order of the threads does not decide.
"""

import asyncio
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from perdure import _stopping

QUIET_SECONDS = 10.0
SENDER_THREAD = "perdure"  # The name of those that only carry a request.

_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.02, 1.0

_last_progress = 0.0
_running: set[object] = set()  # The steps whose end may lead to more.
_enclosing: ContextVar[tuple[object, ...]] = ContextVar("running_steps", default=())


def note_progress() -> None:
    global _last_progress
    _last_progress = time.monotonic()


@contextmanager
def running_step() -> Iterator[None]:
    _running.add(step := object())
    try:
        with _stopping.setting(_enclosing, (*_enclosing.get(), step)):
            yield
    finally:
        _running.discard(step)


def is_alone(is_async: bool) -> bool:
    threads = sum(thread.name != SENDER_THREAD for thread in threading.enumerate())
    return threads == 1 and (not is_async or len(asyncio.all_tasks()) == 1)


class Patience:
    """Of one request."""

    def __init__(self, is_async: bool) -> None:
        self._is_async = is_async
        self._has_run_out = False
        self._began_at = self._sent_at = time.monotonic()
        self._pause = _SHORTEST_PAUSE

    def for_next_send(self) -> dict[str, bool]:
        self._sent_at = time.monotonic()
        return {} if self._has_run_out else {"patient": True}

    def pauses(self) -> Iterator[float]:
        """The seconds to sleep after `later`, until the request is worth sending again."""
        _running.difference_update(_enclosing.get())  # They cannot end before it does.
        while not self._has_run_out:
            quiet = time.monotonic() - max(_last_progress, self._began_at)
            longest = _stopping.PATIENCE_SECONDS if _running else QUIET_SECONDS
            self._has_run_out = quiet >= longest or is_alone(self._is_async)
            if not self._has_run_out:
                yield self._pause
                self._pause = min(2 * self._pause, _LONGEST_PAUSE)
            if _last_progress >= self._sent_at:
                return
