"""Ends an invocation whose middleware was passed by, before a tool runs that no journal would know of."""

import functools
from collections.abc import AsyncIterator
from contextvars import ContextVar
from typing import Any, NoReturn

from strands.hooks import AfterModelCallEvent

from perdure._conversation import refuse_to_go_on
from perdure.strands._scope import scope_of

# Set while the middleware lets a call through to its tool.
let_through = ContextVar("let_through", default=False)


async def refuse_unhooked(what: str) -> NoReturn:
    await refuse_to_go_on(
        RuntimeError(
            f"Perdure's hooks into Strands did not fire, so {what} would not be journaled. Install a version "
            "that Perdure's docs name as tested, and check that no middleware or executor passes them by."
        )
    )


async def check_answer(event: AfterModelCallEvent) -> None:
    if (own := scope_of(event.agent)) is None or event.stop_response is None:
        return
    has_calls = any("toolUse" in block for block in event.stop_response.message["content"])
    if not own.conversation.take_new_answer() and has_calls:  # A hook may give a text in the model's place.
        await refuse_unhooked(f"the answers of {event.agent.name}")


def guard_tools(agent: Any) -> None:
    registry = agent.tool_registry
    for tool in (*registry.registry.values(), *registry.dynamic_tools.values()):
        if not getattr(tool, "_is_guarded", False):
            tool._is_guarded, tool.stream = True, _guarded(tool.stream)


def _guarded(stream: Any) -> Any:
    @functools.wraps(stream)
    async def stream_if_let_through(use: Any, state: Any, **named: Any) -> AsyncIterator[Any]:
        if scope_of(state.get("agent")) and not let_through.get():
            await refuse_unhooked(f"the call of {use['name']}")
        async for event in stream(use, state, **named):
            yield event

    return stream_if_let_through
