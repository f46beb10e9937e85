"""A session is read once and written once, each as a step. A replay would otherwise find its own items there."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from agents import Session

from perdure._outcomes import error_in
from perdure._steps import Message, Step, succeeded
from perdure._values import from_text, to_text


class _HeldSession:
    def __init__(self, session: Session, items: list[Any]) -> None:
        self.session_id = session.session_id
        self.session_settings = getattr(session, "session_settings", None)
        self.earlier = items
        self.added: list[Any] = []

    async def get_items(self, limit: int | None = None) -> list[Any]:
        items = self.earlier + self.added
        return items if limit is None else items[max(0, len(items) - limit) :]

    async def add_items(self, items: list[Any]) -> None:
        self.added += items

    async def pop_item(self) -> Any:
        return self.added.pop() if self.added else None

    async def clear_session(self) -> None:
        self.added.clear()


@asynccontextmanager
async def journaled_session(session: Session, agent: str) -> AsyncIterator[_HeldSession]:
    async def take(method: str, effect: str, **arguments: Any) -> Any:
        async def act(_: Message) -> Message:
            return succeeded(to_text(await getattr(session, method)(**arguments)))

        name = f"session.{method}"
        step = Step(
            {
                "name": name,
                "agent": agent,
                "effect": effect,
                "arguments": {"session_id": session.session_id, **arguments},
            }
        )
        reply = await step.take_async(act)
        if reply["outcome"] != "succeeded":
            raise step.error or error_in(reply, name)
        return from_text(reply["result"])

    held = _HeldSession(session, await take("get_items", "read"))
    yield held
    await take("add_items", "once", items=held.added)
