"""Makes the calls of one answer reach the engine in the answer's order.

The engine runs effects in order, but only among the calls that it knows of, and a framework starts them all at
once. So a call begins only when the effects before it have ended, or the engine has told them to wait. It waits
only for calls that the framework has taken on, so one that the framework never makes holds up nothing.
"""

import asyncio
from dataclasses import dataclass


@dataclass
class Turn:
    is_taken: bool = False
    _ended: asyncio.Event | None = None
    _error: BaseException | None = None

    def take(self, *, is_awaited: bool = True) -> None:
        """The framework has taken the call on. If it is awaited, `end` must follow on the same event loop."""
        self.is_taken, self._ended, self._error = True, asyncio.Event() if is_awaited else None, None

    def end(self, error: BaseException | None = None) -> None:
        """With an error, the call was broken off in a way that the engine may not know of. The first end counts."""
        if self._ended and not self._ended.is_set():
            self._error = error
            self._ended.set()

    async def wait(self) -> None:
        """Raises what broke the call off, so that the calls after it do not begin."""
        if self._ended:
            await self._ended.wait()
        if self._error:
            raise self._error
