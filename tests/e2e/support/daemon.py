"""A running `perdure serve --log-format json`."""

import json
import signal
from typing import Any

from processes import Process, Result
from waiting import eventually

Event = dict[str, Any]


class Daemon:
    def __init__(self, process: Process) -> None:
        self.process = process

    @property
    def url(self) -> str:
        """Where it listens, if it was given --listen."""
        return self.wait_for("ready")["url"]

    def events(self, event: str | None = None, **fields: Any) -> list[Event]:
        """The lines that it has logged so far: all, or those of one event that have these fields."""
        wanted = fields | ({"event": event} if event else {})
        logged = map(json.loads, self.process.errors_so_far().split("\n")[:-1])
        return [line for line in logged if wanted.items() <= line.items()]

    def wait_for(self, event: str, count: int = 1, **fields: Any) -> Event:
        """Waits for the `count`th such line, and fails at once if the daemon ends without it."""

        def logged() -> list[Event]:
            if not self.process.running:
                result = self.process.finish(None)
                assert len(self.events(event, **fields)) >= count, f"the daemon has ended: {result}"
            return self.events(event, **fields)[count - 1 :]

        return eventually(logged, f"the daemon to log {event} {fields}")[0]

    def stop(self) -> Result:
        """SIGTERM, which must end it with exit code 0."""
        self.process.signal(signal.SIGTERM)
        return self.process.finish()
