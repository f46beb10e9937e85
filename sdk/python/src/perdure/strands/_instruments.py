"""Hooks into an agent. Outside a durable invocation they change nothing."""

from typing import Any

from strands.hooks import BeforeToolCallEvent
from strands.middleware import ExecuteToolStage, InvokeModelStage

from perdure.strands._model import journal_answer
from perdure.strands._scope import scope_of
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
    if getattr(agent, "_is_durable", False):
        return
    agent._is_durable = True
    agent.add_middleware(InvokeModelStage, journal_answer)
    agent.add_middleware(ExecuteToolStage, journal_call)
    invoke_callbacks = agent.hooks.invoke_callbacks_async

    async def invoke_and_ask(event: Any) -> Any:
        if isinstance(event, BeforeToolCallEvent) and (own := scope_of(agent)):
            return await screen_call(own, event, invoke_callbacks)
        return await invoke_callbacks(event)

    agent.hooks.invoke_callbacks_async = invoke_and_ask
