"""Follows an agent's tool executor, so that an answer's effects run in order with any of them."""

import contextvars
import functools
import itertools
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import aclosing
from typing import Any

from strands.interrupt import Interrupt
from strands.tools.executors import ConcurrentToolExecutor
from strands.types._events import ToolInterruptEvent, ToolResultEvent

from perdure._call import Call
from perdure.strands._scope import Scope, scope_of, text_in

# By the id of each agent whose calls are running.
_contexts: dict[int, contextvars.Context] = {}


class Postponed(Exception):
    """An earlier effect was interrupted, and Strands will make it again once a person has answered."""

    def __init__(self, interrupts: list[Interrupt]) -> None:
        self.interrupts = interrupts


def rejoin_invocation(agent: object) -> None:
    """For an executor that runs a call on a thread of its own, where no invocation is known."""
    if scope_of(agent) is None:
        for variable, value in _contexts.get(id(agent), contextvars.Context()).items():
            variable.set(value)


def follow(executor: Any) -> None:
    if getattr(executor, "_is_followed", False):
        return
    execute = executor._execute

    @functools.wraps(execute)
    async def execute_in_order(agent: Any, uses: list[Any], *args: Any, **named: Any) -> AsyncIterator[Any]:
        if (own := scope_of(agent)) is None:
            events = execute(agent, uses, *args, **named)
        else:
            is_concurrent = type(executor) is ConcurrentToolExecutor
            events = _in_order(own, uses, is_concurrent, lambda some: execute(agent, some, *args, **named))
        async with aclosing(events):
            async for event in events:
                yield event

    executor._is_followed, executor._execute = True, execute_in_order


def _groups(own: Scope, uses: list[Any]) -> list[list[Any]]:
    """Runs of calls that need not wait for each other."""

    def kind_of(numbered: tuple[int, Any]) -> object:
        place, use = numbered
        registry = own.agent.tool_registry
        tool = registry.dynamic_tools.get(use["name"]) or registry.registry.get(use["name"])
        call = own.described(Call(own.agent.name, use["name"], {}), tool)
        return "read" if not call.acts() else "parallel" if call.policy.parallel else place

    return [[use for _, use in group] for _, group in itertools.groupby(enumerate(uses), kind_of)]


async def _in_order(own: Scope, uses: list[Any], is_concurrent: bool, execute: Any) -> AsyncIterator[Any]:
    """Only the concurrent executor is known to start every call. Another might hold back the very call that the
    running ones wait for, so it is given a group at a time."""
    waiting = own.conversation.calls
    for invalid in waiting.keys() - {use["toolUseId"] for use in uses}:
        for call in waiting.pop(invalid):
            await call.note_refusal("Strands refused the call.")
    for call in itertools.chain(*waiting.values()):
        call.turn.take(is_awaited=is_concurrent)
    unended = Counter({call_id: len(calls) for call_id, calls in waiting.items()})
    _contexts[id(own.agent)] = contextvars.copy_context()
    try:
        is_interrupted = False
        for group in [uses] if is_concurrent else _groups(own, uses):
            async with aclosing(execute(group)) as events:
                async for event in events:
                    is_interrupted |= isinstance(event, ToolInterruptEvent)
                    await _note_unbegun(waiting, unended, event)
                    yield event
            if is_interrupted:
                return
    finally:
        _contexts.pop(id(own.agent), None)


async def _note_unbegun(waiting: dict[str, list[Call]], unended: Counter[str], event: object) -> None:
    """Ends the turn of a call that a hook or other middleware kept from the journal."""
    if isinstance(event, ToolInterruptEvent):
        for call in waiting.get(event.tool_use_id, [])[:1]:
            call.turn.end(Postponed(event.interrupts))
    elif isinstance(event, ToolResultEvent):
        call_id = event.tool_result["toolUseId"]
        unended[call_id] -= 1
        if (calls := waiting.get(call_id)) and len(calls) > unended[call_id]:
            call = calls.pop(0)
            if event.tool_result["status"] != "success":
                await call.note_refusal(text_in(event.tool_result))
            call.turn.end()
