"""Durable invocations for Strands Agents."""

import asyncio
import contextvars
import json
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from strands import Agent
from strands.agent import AgentResult
from strands.types.agent import AgentInput
from strands.types.exceptions import MaxTokensReachedException, StructuredOutputException

from perdure._conversation import Conversation
from perdure._steps import in_task, note_step, report_fault
from perdure._stopping import framework_run, setting
from perdure._tool import Decorator, policies_in
from perdure.strands._instruments import instrument
from perdure.strands._scope import Scope, reason_of, scope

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
    own = Scope(Conversation(policies_in(tools)), agent, approve_with, instrument)
    if not in_task():
        return await agent.invoke_async(prompt, **options)
    if approve_with is None or reject_with is None:
        raise ValueError(
            "Strands takes None for no response, so approve_with and reject_with need other values"
        )
    instrument(agent)
    async with framework_run():
        while True:
            try:
                with setting(scope, own):
                    result = await agent.invoke_async(prompt, **options)
            except (MaxTokensReachedException, StructuredOutputException) as error:
                kind = (
                    "ModelTruncatedError"
                    if isinstance(error, MaxTokensReachedException)
                    else "InvalidOutputError"
                )
                await report_fault(kind, error, retryable=True, answer=own.conversation.answer)
                raise
            if result.stop_reason != "interrupt":
                return result
            # These belong to no one call, as those of BeforeToolsEvent do.
            responses: list[Any] = []
            for interrupt in result.interrupts or ():
                arguments = {"reason": json.loads(json.dumps(interrupt.reason, default=str))}
                intent = {
                    "name": interrupt.name,
                    "agent": agent.name,
                    "arguments": arguments,
                    "approval": reason_of([interrupt]),
                }
                response = (
                    reject_with if (await note_step(intent, "approved")).get("rejected") else approve_with
                )
                responses.append({"interruptResponse": {"interruptId": interrupt.id, "response": response}})
            prompt = responses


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
        return agent(prompt, **options)
    invocation = invoke_durably_async(
        agent, prompt, tools=tools, approve_with=approve_with, reject_with=reject_with, **options
    )
    # On a thread of its own, as Strands does it, so that it can be called where an event loop is running.
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(contextvars.copy_context().run, lambda: asyncio.run(invocation)).result()
