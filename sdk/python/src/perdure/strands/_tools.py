"""Middleware that makes each call a step, and turns an interrupt about a call into its approval."""

import asyncio
import json
from collections.abc import AsyncGenerator
from contextlib import nullcontext
from typing import Any

from strands.interrupt import Interrupt
from strands.middleware import ExecuteToolContext, ToolResultEvent
from strands.tools.mcp import MCPAgentTool
from strands.types._events import ToolInterruptEvent

from perdure._conversation import EMPTY_ANSWER, Call, Conversation, arguments_in, ask_about
from perdure._errors import ToolFailedError
from perdure._mcp import watching
from perdure._outcomes import NotSent, rebuilt, record_of
from perdure._steps import Message, note_step, succeeded
from perdure._stopping import Halt, durable_work, setting
from perdure._values import from_text, to_text
from perdure.strands._checks import let_through
from perdure.strands._scope import Scope, reason_of, scope, scope_of


def _call_for(own: Scope, use: Any, tool: Any) -> Call:
    """It takes the arguments and the tool as the hooks have left them."""
    arguments = arguments_in(json.dumps(use["input"], default=str))
    waiting = own.conversation.calls.get(use["toolUseId"])
    call = waiting[0] if waiting else Call(own.agent.name, use["name"], arguments)
    call.arguments = arguments
    if tool is not None:
        call.tool, call.parameters = tool.tool_name, tool.tool_spec["inputSchema"].get("json")
        call.is_agent = tool.tool_type == "agent"
        call.policy = own.conversation.policy_for(call.tool, getattr(tool, "_tool_func", None))
    return call


def _answer(own: Scope, interrupts: list[Interrupt], response: object) -> None:
    for interrupt in interrupts:
        own.agent._interrupt_state.interrupts.setdefault(interrupt.id, interrupt).response = response


async def _ask_further(own: Scope, call: Call, interrupts: list[Interrupt]) -> None:
    """For those that the call's approval did not show. Its place keeps an equal call from using the answers."""
    about = {"tool": call.tool, "arguments": call.arguments, "call": [call.parent, call.place]}
    for interrupt in interrupts:
        _answer(own, [interrupt], await own.response_to(interrupt, **about))


def _forget(own: Scope, interrupts: list[Interrupt]) -> None:
    """Or else a later call with the same id would find them answered."""
    for interrupt in interrupts:
        own.agent._interrupt_state.interrupts.pop(interrupt.id, None)


async def screen_call(own: Scope, event: Any, invoke_callbacks: Any) -> Any:
    """Runs the hooks before a call, and again once a person has approved what they interrupted."""
    raised: list[Interrupt] = []
    async with durable_work():
        own.screenings.add(screening := asyncio.get_running_loop().create_future())
        try:
            while True:
                event, interrupts = await invoke_callbacks(event)
                call = _call_for(own, event.tool_use, event.selected_tool)
                if call.parent is None:
                    return event, interrupts
                is_first_round = not raised
                raised += interrupts
                if interrupts and not is_first_round:
                    await _ask_further(own, call, interrupts)
                    continue
                call.reason = reason_of(raised) or None
                if event.cancel_tool or not call.reason_to_ask():
                    return event, []
                try:
                    intent = call.intent()
                except ValueError:
                    return event, []  # The call is refused when it is made.
                reply = await ask_about([intent], stops_to_wait=bool(interrupts))
                if reply.get("rejected") or not interrupts:
                    return event, []
                _answer(own, interrupts, own.approve_with)
        finally:
            own.screenings.remove(screening)
            screening.set_result(None)
            _forget(own, raised)


async def journal_call(context: ExecuteToolContext, proceed: Any) -> AsyncGenerator[Any, None]:
    own, tool = scope_of(context.agent), context.tool
    if own is None or tool is None:
        async for event in proceed(context):
            yield event
        return
    call = _call_for(own, context.tool_use, tool)
    waiting = own.conversation.calls.setdefault(context.tool_use["toolUseId"], [])
    if not waiting and (made := own.made.get(context.tool_use["toolUseId"])):
        yield made  # Other middleware is trying an effect again.
        return
    del waiting[:1]
    async with durable_work():
        # No call of an answer starts until the hooks of those beside it have had their say.
        await asyncio.sleep(0)
        while own.screenings:
            await asyncio.wait(own.screenings)
        try:
            run = {"agent": _run_agent, "structured_output": _hand_over}.get(tool.tool_type, _run_tool)
            event = await run(own, call, context, proceed)
        except Exception as error:
            raise Halt(error) from None  # Strands would tell the model of it, and go on.
    if isinstance(event, ToolInterruptEvent):
        waiting.insert(0, call)  # Strands makes it again after the answer.
    elif tool.tool_type not in ("agent", "structured_output") and call.policy.effect != "read":
        own.made[context.tool_use["toolUseId"]] = event
    yield event


async def _last_event(context: Any, proceed: Any, reply: Message) -> Any:
    if "arguments" in reply:
        context = context.replace(tool_use={**context.tool_use, "input": reply["arguments"]})
    with setting(let_through, True):
        events = proceed(context)
        return [event async for event in events if isinstance(event, ToolResultEvent | ToolInterruptEvent)][
            -1
        ]


def _error_of(tool: Any, event: Any) -> BaseException | None:
    result = event.tool_result
    text = "".join(block.get("text", "") for block in result["content"])
    # Strands's MCP client hides its exceptions, and only a server's reply has isError.
    if isinstance(tool, MCPAgentTool) and "isError" not in result:
        return ConnectionError(text)
    return event.exception or ToolFailedError(text)


def _recorded(event: Any) -> str:
    content = event.tool_result["content"]
    if event.exception:
        return to_text({"content": content, "raised": record_of(event.exception)})
    is_text = len(content) == 1 and content[0].keys() == {"text"}
    return to_text(content[0]["text"] if is_text else {"content": content})


def _result_event(context: Any, reply: Message) -> ToolResultEvent:
    value = from_text(reply["result"])
    error = None
    if "for_model" in reply:
        content = [{"text": reply["for_model"]}]
    elif isinstance(value, dict) and value.keys() - {"raised"} == {"content"}:
        content = value["content"]
        if raised := value.get("raised"):
            error = rebuilt(raised) or ToolFailedError(raised["message"])
    else:
        content = [{"text": value if isinstance(value, str) else reply["result"]}]
    status = "success" if reply["outcome"] == "succeeded" else "error"
    result: Any = {"toolUseId": context.tool_use["toolUseId"], "status": status, "content": content}
    return ToolResultEvent(result, exception=error)


async def _run_tool(own: Scope, call: Call, context: Any, proceed: Any) -> Any:
    raised: list[Interrupt] = []
    unanswered: list[Interrupt] = []

    async def act(go: Message) -> Message:
        with watching(call.policy.effect) if isinstance(context.tool, MCPAgentTool) else nullcontext():
            event = await _last_event(context, proceed, go)
        if isinstance(event, ToolInterruptEvent):
            # Strands runs a tool from its top after an interrupt, so what it has done so far is safe to repeat.
            unanswered[:] = event.interrupts
            raise NotSent(reason_of(unanswered))
        result = _recorded(event)
        is_error = event.tool_result["status"] != "success"
        return call.ending_told(result, _error_of(context.tool, event)) if is_error else succeeded(result)

    try:
        while True:
            try:
                return _result_event(context, await call.make(act))
            except NotSent:
                raised += unanswered
            if call.reason_to_ask():
                await _ask_further(own, call, unanswered)
            else:
                call.reason = reason_of(unanswered)
                _answer(own, unanswered, own.approve_with)
    finally:
        _forget(own, raised)


async def _hand_over(_: Scope, call: Call, context: Any, proceed: Any) -> Any:
    """The tool for structured output only gives its arguments to the agent, which a replay needs too."""
    gate = await note_step(call.intent(), "approved") if call.reason_to_ask() else {}
    return _result_event(context, gate) if gate.get("rejected") else await _last_event(context, proceed, gate)


async def _run_agent(own: Scope, call: Call, context: Any, proceed: Any) -> Any:
    inner = context.tool.agent
    own.instrument(inner)
    events: list[Any] = []

    async def run(conversation: Conversation, reply: Message) -> bool:
        with setting(scope, own.of_inner(inner, conversation)):
            event = await _last_event(context, proceed, reply)
        has_ended = isinstance(event, ToolResultEvent) and event.tool_result["status"] == "success"
        if has_ended and conversation.is_answer_empty:
            event = _result_event(context, {"outcome": "errored", "result": f"Agent error: {EMPTY_ANSWER}"})
            has_ended = False
        events.append(event)
        return has_ended

    refusal = await call.run_agent(own.conversation.policies, run)
    return _result_event(context, refusal) if refusal else events[0]
