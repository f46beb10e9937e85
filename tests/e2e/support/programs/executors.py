"""Tool executors for Strands: its own, and two that a user might write."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

from strands.tools.executors import ConcurrentToolExecutor, SequentialToolExecutor


class Backwards(SequentialToolExecutor):
    async def _execute(self, agent, uses, *args, **named):
        async for event in super()._execute(agent, uses[::-1], *args, **named):
            yield event


class Threads(SequentialToolExecutor):
    """Each call gets a thread and an event loop of its own, and none of the caller's context."""

    async def _execute(self, agent, uses, *args, **named):
        execute = super()._execute

        async def run(use):
            return [event async for event in execute(agent, [use], *args, **named)]

        with ThreadPoolExecutor() as threads:
            for events in threads.map(lambda use: asyncio.run(run(use)), uses):
                for event in events:
                    yield event


EXECUTORS = {
    "concurrent": ConcurrentToolExecutor,
    "one_at_a_time": SequentialToolExecutor,
    "backwards": Backwards,
    "threads": Threads,
}
