"""Tools whose calls are steps. Approvals go to the engine, so the SDK is never interrupted."""

import copy
import dataclasses
import functools
import json
import traceback
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from typing import Any

import agents.tool
from agents import FunctionTool, HostedMCPTool, ModelBehaviorError, UserError
from agents.run_internal.tool_execution import function_needs_approval
from agents.tool_context import ToolContext

from perdure._call import Call, arguments_in
from perdure._conversation import Conversation, refuse_to_go_on
from perdure._errors import NoEffect, ToolFailedError
from perdure._observations import NO_EFFECT, seen_in
from perdure._outcomes import describe, is_interruption
from perdure._steps import Message, note_step, succeeded
from perdure._stopping import Halt, setting
from perdure._tool import apply_to_sdk_tool, gated_by_name, wrap_body
from perdure._values import from_text, to_text
from perdure.openai_agents._hooks import not_hooked
from perdure.openai_agents._mcp import text_of_mcp_result, watching_if_mcp
from perdure.openai_agents._scope import Scope, next_scope

_LOCAL_TOOLS = {"ApplyPatchTool", "ComputerTool", "CustomTool", "LocalShellTool"}

# The call that the SDK is handling, until its tool is invoked.
_unmade: ContextVar[list[Call] | None] = ContextVar("unmade", default=None)


def calls_of(tool: object) -> "DurableCalls | None":
    owner = getattr(getattr(tool, "on_invoke_tool", None), "__self__", None)
    return owner if isinstance(owner, DurableCalls) else None


def tool_outside_a_task(tool: Any) -> Any:
    if isinstance(tool, FunctionTool) and (policy := (gated_by_name.get() or {}).get(tool.qualified_name)):
        apply_to_sdk_tool(tool := copy.copy(tool), policy)
    return tool


def durable_tool(tool: Any, agent: str, scope: Scope) -> Any:
    if isinstance(tool, FunctionTool):
        durable = copy.copy(tool)
        durable.on_invoke_tool = DurableCalls(tool, agent, scope).invoke
        durable.needs_approval = False
        durable.timeout_seconds = None  # It limits the call alone, and not a wait for the engine.
        return durable
    if isinstance(tool, HostedMCPTool) and tool.on_approval_request is None:
        return dataclasses.replace(
            tool, on_approval_request=functools.partial(_decide_for_provider, agent, scope)
        )
    if _LOCAL_TOOLS & {kind.__name__ for kind in type(tool).__mro__} or getattr(tool, "executor", None):
        raise UserError(
            f"{agent} has a {type(tool).__name__}, whose calls Perdure cannot journal, so a replay would repeat "
            "them. Offer it as a function tool."
        )
    return tool


async def _decide_for_provider(agent: str, scope: Scope, request: Any) -> Any:
    asked = request.data
    call = scope.conversation.claim(asked.id, Call(agent, asked.name, arguments_in(asked.arguments)))
    reply = await note_step(call.identity() | {"approval": "require_approval"}, "approved")
    return {"approve": False, "reason": reply["result"]} if reply.get("rejected") else {"approve": True}


def _as_approved(reply: Message, text: str) -> str:
    return json.dumps(reply["arguments"]) if "arguments" in reply else text


def _for_model(context: ToolContext[Any], text: str) -> str:
    """Marks it as a message of the SDK's own, which need not fit the tool's output schema."""
    setattr(context, agents.tool._DEFAULT_FAILURE_HANDLED_ATTR, True)
    return text


def _is_about_arguments(error: BaseException) -> bool:
    """Whether the SDK refused the call's arguments. It has then not entered the tool, which could raise the same."""
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    if any(
        frame.f_globals.get("__name__", "").partition(".")[0] not in ("agents", "perdure") for frame in frames
    ):
        return False
    is_mcps_check = any(frame.f_code.co_name == "_validate_required_parameters" for frame in frames)
    return is_mcps_check or isinstance(error, ModelBehaviorError)


class DurableCalls:
    """Those of one function tool, MCP tool or agent."""

    def __init__(self, tool: FunctionTool, agent: str, scope: Scope) -> None:
        self._tool = tool
        self._agent = agent
        self._scope = scope
        self._inner: Any = tool._agent_instance if tool._is_agent_tool else None
        self._policy = scope.conversation.policy_for(
            tool.qualified_name, tool, getattr(tool, "__wrapped__", None)
        )

    async def prepare(self, call: Call, item: Any) -> Message | None:
        """Returns the call's intent, if it is one that a person could be asked about."""
        call.policy, call.parameters = self._policy, self._tool.params_json_schema
        call.is_agent = self._inner is not None
        try:
            verdict: Any = await function_needs_approval(self._tool, self._scope.context, item)  # type: ignore[arg-type]
            if verdict is True or getattr(verdict, "outcome", None) == "require_approval":
                call.reason = "needs_approval"
        except Exception as error:
            call.reason = f"needs_approval could not be evaluated: {describe(error)}"
        try:
            return None if call.is_agent and not call.reason_to_ask() else call.intent()
        except ValueError:
            return None

    async def run_in_turn(self, item: Any, run: Callable[[], Awaitable[Any]]) -> Any:
        """`run` is the SDK's handling of the call: its guardrails, its hooks and `invoke`."""
        call = self._scope.conversation.claim(item.call_id, self._unasked(item.arguments))
        call.turn.take()
        unmade = [call]
        async with call.in_turn():
            with setting(_unmade, unmade):
                result = await run()
            if unmade:
                await call.note_refusal(str(getattr(result, "output", result)))
        return result

    def _unasked(self, text: str) -> Call:
        return Call(self._agent, self._tool.qualified_name, arguments_in(text))

    async def invoke(self, context: ToolContext[Any], text: str) -> Any:
        if (unmade := _unmade.get()) is None:
            await refuse_to_go_on(not_hooked(f"the order of the calls of {self._agent}"))
        call = unmade.pop() if unmade else self._unasked(text)
        if call.parameters is None:
            await self.prepare(call, context.tool_call)
        if call.is_agent:
            return await self._run_agent(call, context, text)

        reply = await call.make(lambda go: self._act(call, context, _as_approved(go, text)), "agents")
        if reply["outcome"] != "succeeded" or "for_model" in reply:
            return _for_model(context, reply["for_model" if "for_model" in reply else "result"])
        return from_text(reply["result"])

    async def _act(self, call: Call, context: ToolContext[Any], text: str) -> Message:
        told: str | None = None
        with watching_if_mcp(self._tool, call.policy.effect) as mcp:
            try:
                result, error = await self._run(context, text)
            except Exception as raised:  # The tool has no function that makes a text of it.
                error = raised
            else:
                told = str(result) if error else None
        if told and isinstance(error, NoEffect) and self._tool._use_default_failure_error_function:
            told = describe(error)  # It is written for the model, and the SDK's own text may leave it out.
        if error is None and mcp and mcp.is_error_result():
            told = text_of_mcp_result(result)
            error = ToolFailedError(told)
        if error is None:
            return succeeded(to_text(result))
        saw = (mcp and mcp.seen()) or ([NO_EFFECT] if _is_about_arguments(error) else seen_in(error))
        return call.ending_for(error, saw, told)

    async def _run(self, context: ToolContext[Any], text: str) -> tuple[Any, BaseException | None]:
        """Returns the result, and the exception that the SDK made it from, if any."""
        raised: list[BaseException] = []
        watched = copy.copy(self._tool)

        def watch(body: Any) -> Any:
            async def invoke(*args: Any) -> Any:
                try:
                    return await body(*args)
                except BaseException as error:
                    raised.append(error)
                    raise

            return invoke

        wrap_body(watched, watch)
        result = await agents.tool.invoke_function_tool(
            function_tool=watched, context=context, arguments=text
        )
        if raised and is_interruption(raised[0]):  # The SDK cancelled it at its timeout.
            return result, TimeoutError(f"it timed out after {self._tool.timeout_seconds} s")
        return result, next(iter(raised), None)

    async def _run_agent(self, call: Call, context: ToolContext[Any], text: str) -> Any:
        results: list[Any] = []

        async def run(conversation: Conversation, reply: Message) -> bool:
            with setting(next_scope, Scope(conversation, self._inner)):
                result, error = await self._run(context, _as_approved(reply, text))
            if isinstance(error, UserError):  # A refusal, or a call whose error is not recorded.
                raise Halt(error)
            results.append(result)
            return error is None

        refusal = await self._scope.conversation.run_agent(call, run)
        return _for_model(context, refusal["result"]) if refusal else results[0]
