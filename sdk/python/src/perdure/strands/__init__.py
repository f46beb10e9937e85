"""Durable invocations for Strands Agents."""

import asyncio
import contextvars
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from strands import Agent
from strands.agent import AgentResult
from strands.types.agent import AgentInput

from perdure._conversation import Conversation
from perdure._steps import in_task
from perdure._tool import Decorator, outside_a_task, policies_in
from perdure.strands._instruments import install, instrument
from perdure.strands._invocation import invoke
from perdure.strands._scope import Scope

__all__ = ["invoke_durably", "invoke_durably_async"]


async def invoke_durably_async(
    agent: Agent,
    prompt: AgentInput = None,
    *,
    tools: Mapping[str, Decorator] | None = None,
    approve_with: object = "y",
    reject_with: object = "",
    **options: Any,
) -> AgentResult:
    """`agent.invoke_async`, with each answer and each call in the task's journal. Outside a task it is just that.

    tools: `perdure.tool(...)` by name, for tools that cannot be decorated, such as an MCP server's.
    approve_with, reject_with: what `interrupt()` returns once a person has decided.
    """
    if not in_task():
        with outside_a_task(tools, install):
            return await agent.invoke_async(prompt, **options)
    if approve_with is None or reject_with is None:
        raise ValueError(
            "Strands takes None for no response, so approve_with and reject_with need other values"
        )
    install()
    own = Scope(Conversation(policies_in(tools)), agent, approve_with, reject_with, instrument)
    return await invoke(own, prompt, options)


def invoke_durably(
    agent: Agent,
    prompt: AgentInput = None,
    *,
    tools: Mapping[str, Decorator] | None = None,
    approve_with: object = "y",
    reject_with: object = "",
    **options: Any,
) -> AgentResult:
    """`agent(prompt)`, in the same way."""
    if not in_task():
        with outside_a_task(tools, install):
            return agent(prompt, **options)
    invocation = invoke_durably_async(
        agent, prompt, tools=tools, approve_with=approve_with, reject_with=reject_with, **options
    )
    # On a thread of its own, as Strands does it, so that it can be called where an event loop is running.
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(contextvars.copy_context().run, lambda: asyncio.run(invocation)).result()
