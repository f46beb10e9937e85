"""Durable runs for the OpenAI Agents SDK."""

import asyncio
import contextlib
import warnings
from collections.abc import Mapping
from typing import Any

from agents import Agent, Runner, RunResult, RunState, TResponseInputItem, UserError
from agents import exceptions as faults

from perdure._conversation import Conversation
from perdure._errors import UnsupportedToolDeferralError
from perdure._steps import in_task, note_step, report_fault
from perdure._stopping import framework_run, setting
from perdure._tool import Decorator, outside_a_task, policies_in
from perdure.openai_agents._hooks import with_checks
from perdure.openai_agents._patches import install
from perdure.openai_agents._scope import Scope, next_scope

__all__ = ["run_durably", "run_durably_sync"]

Input = str | list[TResponseInputItem] | RunState[Any]


async def run_durably(
    starting_agent: Agent[Any], input: Input, *, tools: Mapping[str, Decorator] | None = None, **options: Any
) -> RunResult:
    """`Runner.run`, with each answer and each call in the task's journal. Outside a task it is just that.

    tools: `perdure.tool(...)` by name, for tools that cannot be decorated, such as an MCP server's.
    """
    if not in_task():
        with outside_a_task(tools, install):
            return await Runner.run(starting_agent, input, **options)
    scope = Scope(Conversation(policies_in(tools)), starting_agent)
    if isinstance(input, RunState):
        raise UserError(
            "In a task the journal resumes a run, so run_durably takes its first input and no RunState."
        )
    install()
    async with framework_run():
        try:
            with setting(next_scope, scope):
                result = await Runner.run(starting_agent, input, **with_checks(scope, options))
        except faults.AgentsException as error:
            await _classify(error, scope.conversation.answer)
            raise
        for item in result.interruptions:
            await note_step(
                {"name": item.name or "tool", "agent": item.agent.name, "approval": "needs_approval"}, ""
            )
        if result.interruptions:
            names = ", ".join(f"{item.name} ({item.agent.name})" for item in result.interruptions)
            raise UnsupportedToolDeferralError(
                f"{names} interrupted the run in a way that cannot be resumed."
            )
        return result


def run_durably_sync(
    starting_agent: Agent[Any], input: Input, *, tools: Mapping[str, Decorator] | None = None, **options: Any
) -> RunResult:
    """`Runner.run_sync`, in the same way."""
    if not in_task():
        with outside_a_task(tools, install):
            return Runner.run_sync(starting_agent, input, **options)
    return _loop().run_until_complete(run_durably(starting_agent, input, tools=tools, **options))


def _loop() -> asyncio.AbstractEventLoop:
    """The thread's own, left open as `Runner.run_sync` leaves it: the SDK's HTTP connections belong to it."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)
        with contextlib.suppress(RuntimeError):
            if not (loop := asyncio.get_event_loop()).is_closed():
                return loop
    asyncio.set_event_loop(loop := asyncio.new_event_loop())
    return loop


async def _classify(error: faults.AgentsException, answer: int | None) -> None:
    if isinstance(error, faults.MaxTurnsExceeded):
        await report_fault("LimitExceededError", error, retryable=False)
    elif isinstance(error, faults.InputGuardrailTripwireTriggered):
        await report_fault("GuardrailBlockedError", error, retryable=False)
    elif isinstance(error, faults.OutputGuardrailTripwireTriggered):
        await report_fault("GuardrailBlockedError", error, retryable=True, answer=answer)
    elif isinstance(error, faults.ModelRefusalError):
        await report_fault("ModelRefusalError", error, retryable=True, answer=answer)
    elif isinstance(error, faults.ModelBehaviorError):
        await report_fault("InvalidOutputError", error, retryable=True, answer=answer)
