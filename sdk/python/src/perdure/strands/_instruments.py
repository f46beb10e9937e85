"""Hooks into an agent. Outside a durable invocation they change nothing."""

import functools
from collections.abc import AsyncIterator
from typing import Any

from strands import Agent
from strands.hooks import AfterModelCallEvent, AfterToolCallEvent, BeforeToolCallEvent
from strands.middleware import ExecuteToolStage, InvokeModelStage

from perdure._conversation import Conversation
from perdure._function import refuse_if_gated
from perdure._tool import gated_by_name
from perdure.strands._checks import check_answer
from perdure.strands._executor import follow, rejoin_invocation
from perdure.strands._invocation import invoke
from perdure.strands._model import journal_answer
from perdure.strands._scope import Scope, scope, scope_of
from perdure.strands._tools import journal_call, screen_call


def instrument(agent: Any) -> None:
    if agent._session_manager is not None:
        raise ValueError(
            f"{agent.name} has a session manager, which would hand a replay the messages that it is replaying. "
            "Load them with a perdure.tool, and pass them as `messages`."
        )
    if agent._background_tasks is not None:
        raise ValueError(
            f"{agent.name} has background tasks, whose results a replay would meet in another order."
        )
    follow(agent.tool_executor)
    if getattr(agent, "_is_durable", False):
        return
    agent._is_durable = True
    agent.add_middleware(InvokeModelStage, journal_answer)
    agent.add_middleware(ExecuteToolStage, journal_call)
    agent.hooks.add_callback(AfterModelCallEvent, check_answer)
    invoke_callbacks = agent.hooks.invoke_callbacks_async

    async def invoke_and_ask(event: Any) -> Any:
        if isinstance(event, BeforeToolCallEvent):
            rejoin_invocation(agent)
        own = scope_of(agent)
        if own and isinstance(event, BeforeToolCallEvent):
            return await screen_call(own, event, invoke_callbacks)
        event, interrupts = await invoke_callbacks(event)
        if own and isinstance(event, AfterToolCallEvent) and event.tool_use["toolUseId"] in own.made:
            event.retry = False
        return event, interrupts

    agent.hooks.invoke_callbacks_async = invoke_and_ask


def _refuse_if_gated(event: BeforeToolCallEvent) -> None:
    name = event.tool_use["name"]
    if policy := (gated_by_name.get() or {}).get(name):
        refuse_if_gated(name, policy, event.tool_use["input"])


async def _stream_inner(own: Scope, prompt: Any, options: dict[str, Any]) -> AsyncIterator[Any]:
    """Gives only the last event, which is all that a replay has."""
    yield {"result": await invoke(own, prompt, options)}


@functools.cache
def install() -> None:
    """An agent that a tool or a hook invokes inside a durable invocation is durable too."""
    kind: Any = Agent
    stream = kind.stream_async

    @functools.wraps(stream)
    def stream_async(agent: Any, prompt: Any = None, **options: Any) -> Any:
        if (outer := scope.get()) and outer.agent is not agent:
            own = outer.of_inner(agent, Conversation(outer.conversation.policies))
            return _stream_inner(own, prompt, options)
        if gated_by_name.get() and not getattr(agent, "_is_gated", False):
            agent._is_gated = True
            agent.hooks.add_callback(BeforeToolCallEvent, _refuse_if_gated)
        return stream(agent, prompt, **options)

    kind.stream_async = stream_async
