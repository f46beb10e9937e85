"""Middleware that makes each call a step, and turns an interrupt about a call into its approval."""

import asyncio
import json
import traceback
from collections.abc import AsyncGenerator
from contextlib import nullcontext
from typing import Any

from strands.interrupt import Interrupt
from strands.middleware import ExecuteToolContext, ToolResultEvent
from strands.tools.decorator import FunctionToolMetadata
from strands.tools.mcp import MCPAgentTool
from strands.types._events import ToolInterruptEvent

from perdure._call import Call, arguments_in
from perdure._conversation import Conversation, ask_about
from perdure._errors import ToolFailedError
from perdure._mcp import McpCall, watching
from perdure._observations import ERROR_RESULT, LOST, NO_EFFECT, Observation, seen_in
from perdure._outcomes import NotSent, rebuilt
from perdure._steps import Message, note_step, succeeded
from perdure._stopping import Halt, durable_work, setting
from perdure._values import from_text
from perdure.strands._checks import let_through, refuse_unhooked
from perdure.strands._executor import Postponed
from perdure.strands._results import recorded
from perdure.strands._scope import Scope, reason_of, scope, scope_of, text_in


def _call_for(own: Scope, use: Any, tool: Any) -> Call:
    """It takes the arguments and the tool as the hooks have left them."""
    arguments = arguments_in(json.dumps(use["input"], default=str))
    waiting = own.conversation.calls.get(use["toolUseId"])
    call = waiting[0] if waiting else Call(own.agent.name, use["name"], arguments)
    call.arguments = arguments
    return own.described(call, tool)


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
    waiting = own.conversation.calls.get(event.tool_use["toolUseId"])
    own.screenings.add(screening := asyncio.get_running_loop().create_future())

    def end_screening() -> None:
        if not screening.done():
            own.screenings.remove(screening)
            screening.set_result(None)

    def break_off(error: BaseException) -> None:
        """A stop is held back until the other calls have ended, so they must not wait for this."""
        end_screening()
        if waiting:
            waiting[0].turn.end(error)

    async with durable_work(on_error=break_off):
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
                try:
                    reply = await ask_about([intent], stops_to_wait=bool(interrupts))
                except Halt:
                    call.turn.end()  # The engine knows that it waits.
                    raise
                if reply.get("rejected") or not interrupts:
                    return event, []
                _answer(own, interrupts, own.approve_with)
        finally:
            end_screening()
            _forget(own, raised)


async def journal_call(context: ExecuteToolContext, proceed: Any) -> AsyncGenerator[Any, None]:
    own, tool = scope_of(context.agent), context.tool
    if own is None or tool is None:
        async for event in proceed(context):
            yield event
        return
    call = _call_for(own, context.tool_use, tool)
    if call.parent is not None and not call.turn.is_taken:
        await refuse_unhooked(f"the order of the calls of {own.agent.name}")
    waiting = own.conversation.calls.setdefault(context.tool_use["toolUseId"], [])
    if not waiting and (made := own.made.get(context.tool_use["toolUseId"])):
        yield made  # Other middleware is trying an effect again.
        return
    del waiting[:1]
    try:
        event = await _make_in_turn(own, call, context, proceed)
    except Postponed as earlier:
        event = ToolInterruptEvent(context.tool_use, earlier.interrupts)
    if isinstance(event, ToolInterruptEvent):
        waiting.insert(0, call)  # Strands makes it again after the answer.
    elif call.acts() and tool.tool_type != "structured_output":
        own.made[context.tool_use["toolUseId"]] = event
    yield event


async def _make_in_turn(own: Scope, call: Call, context: Any, proceed: Any) -> Any:
    async with durable_work():
        # No call of an answer starts until the hooks of those beside it have had their say.
        await asyncio.sleep(0)
        loop = asyncio.get_running_loop()
        while screenings := [each for each in own.screenings.copy() if each.get_loop() is loop]:
            await asyncio.wait(screenings)
        run = {"agent": _run_agent, "structured_output": _hand_over}.get(context.tool.tool_type, _run_tool)
        try:
            async with call.in_turn():
                return await run(own, call, context, proceed)
        except Postponed:
            raise
        except Exception as error:
            raise Halt(error) from None  # Strands would tell the model of it, and go on.


async def _last_event(context: Any, proceed: Any, reply: Message) -> Any:
    if "arguments" in reply:
        context = context.replace(tool_use={**context.tool_use, "input": reply["arguments"]})
    with setting(let_through, True):
        events = proceed(context)
        return [event async for event in events if isinstance(event, ToolResultEvent | ToolInterruptEvent)][
            -1
        ]


def _is_about_arguments(error: BaseException) -> bool:
    """Whether Strands refused the call's arguments, before it entered the tool."""
    inner = [frame.f_code for frame, _ in traceback.walk_tb(error.__traceback__)][1:]
    return inner == [FunctionToolMetadata.validate_input.__code__]


def _seen_in(event: Any, mcp: McpCall | None) -> list[Observation]:
    if mcp and (seen := mcp.seen()):
        return seen
    if event.exception:
        return [NO_EFFECT] if _is_about_arguments(event.exception) else seen_in(event.exception)
    # Strands's MCP client hides its exceptions, and only a server's reply has isError.
    return [LOST if mcp and "isError" not in event.tool_result else ERROR_RESULT]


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
        with watching(call.policy.effect) if isinstance(context.tool, MCPAgentTool) else nullcontext() as mcp:
            event = await _last_event(context, proceed, go)
        if isinstance(event, ToolInterruptEvent):
            # Strands runs a tool from its top after an interrupt, so what it has done so far is safe to repeat.
            unanswered[:] = event.interrupts
            raise NotSent(reason_of(unanswered))
        if event.tool_result["status"] == "success":
            return succeeded(recorded(event))
        error = event.exception or ToolFailedError(text_in(event.tool_result))
        return call.ending_for(error, _seen_in(event, mcp), recorded(event))

    try:
        while True:
            try:
                return _result_event(context, await call.make(act, "strands"))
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
        if has_ended and conversation.flaw:
            event = _result_event(
                context, {"outcome": "errored", "result": f"Agent error: {conversation.flaw}"}
            )
            has_ended = False
        events.append(event)
        return has_ended

    refusal = await own.conversation.run_agent(call, run)
    return _result_event(context, refusal) if refusal else events[0]
