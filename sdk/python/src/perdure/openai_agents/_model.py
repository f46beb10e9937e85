"""A model whose answers are steps."""

import dataclasses
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from typing import Any

from agents import FunctionTool, ModelResponse, ModelSettings, Usage, UserError
from openai.types.responses import Response, ResponseCompletedEvent

from perdure._conversation import answered, ask_about, gateway_headers, refuse_to_go_on
from perdure._steps import Message, note_step
from perdure._stopping import durable_work
from perdure.openai_agents._hooks import not_hooked
from perdure.openai_agents._scope import Scope
from perdure.openai_agents._tools import DurableCalls, calls_of

_POSITIONAL = (
    "system_instructions",
    "input",
    "model_settings",
    "tools",
    "output_schema",
    "handoffs",
    "tracing",
)
# They say how a request travels or is labelled, and not what is asked.
_NOT_ASKED = {
    "extra_headers",
    "extra_query",
    "metadata",
    "retry",
    "timeout",
    "prompt_cache_key",
    "user",
    "safety_identifier",
}
_CALLS = ("function_call", "mcp_approval_request")


def _asked(value: object) -> object:
    """Settings and a hosted tool's fields, less what is unset, callable or a credential."""
    if dataclasses.is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if not isinstance(value, dict):
        return value
    left_out = _NOT_ASKED | {"authorization", "headers"}
    kept = {name: _asked(part) for name, part in value.items() if name not in left_out and not callable(part)}
    return {name: part for name, part in kept.items() if part is not None and part != {}}


def _offer(tool: Any) -> object:
    if not isinstance(tool, FunctionTool):
        return [type(tool).__name__, _asked(tool)]
    return [tool.qualified_name, tool.description, tool.params_json_schema]


def _calls_in(output: list[Any]) -> Iterator[tuple[str, str, str]]:
    for item in output:
        if item.type in _CALLS:
            namespace = getattr(item, "namespace", None)
            name = f"{namespace}.{item.name}" if namespace and namespace != item.name else item.name
            yield item.call_id if item.type == "function_call" else item.id, name, item.arguments


def _prompt_in(input: Any) -> str | None:
    said = (
        input[-1].get("content")
        if isinstance(input, list) and input and isinstance(input[-1], dict)
        else input
    )
    return said if isinstance(said, str) else None


def _text_parts(output: list[Any]) -> list[Any]:
    """Of an answer without calls, only those of its last message, which the SDK makes the final output."""
    messages = [item for item in output if item.type == "message"]
    if not any(_calls_in(output)):
        messages = messages[-1:]
    return [part for item in messages for part in item.content or () if getattr(part, "text", None)]


def _text_in(output: list[Any]) -> str:
    return "".join(part.text for part in _text_parts(output))


def _ending(request: dict[str, Any], output: list[Any], usage: Any, response_id: str | None) -> Message:
    def count(holder: object, name: str) -> int:
        return getattr(holder, name, None) or 0

    read, written = (
        getattr(usage, "input_tokens_details", None),
        getattr(usage, "output_tokens_details", None),
    )
    counts = {name: count(usage, name) for name in ("input_tokens", "output_tokens")}
    cached = {name: count(read, name) for name in ("cached_tokens", "cache_write_tokens")}
    record = {
        "id": response_id,
        "output": [
            item.model_dump(mode="json", by_alias=True, exclude_unset=True, warnings=False)
            | {"type": item.type}
            for item in output
        ],
        "usage": {
            **counts,
            "total_tokens": sum(counts.values()),
            "input_tokens_details": cached,
            "output_tokens_details": {"reasoning_tokens": count(written, "reasoning_tokens")},
        },
    }
    tools = [tool.name for tool in request["tools"] if isinstance(tool, FunctionTool)]
    tools += [handoff.tool_name for handoff in request["handoffs"]]
    has_media = any(item.type == "image_generation_call" for item in output)
    return answered(record, _text_in(output), _calls_in(output), counts | cached, tools, has_media)


class DurableModel:
    def __init__(self, model: Any, agent: str, scope: Scope) -> None:
        self._model = model
        self._agent = agent
        self._scope = scope

    def __getattr__(self, name: str) -> Any:
        return getattr(self._model, name)

    async def get_response(self, *args: Any, **named: Any) -> ModelResponse:
        async def ask(request: dict[str, Any]) -> Message:
            response = await self._model.get_response(**request)
            return _ending(request, response.output, response.usage, response.response_id)

        response = await self._answer(dict(zip(_POSITIONAL, args, strict=False)) | named, ask)
        usage = Usage(requests=1, **dict(response.usage or {}))
        return ModelResponse(output=response.output, usage=usage, response_id=response.id)

    async def stream_response(self, *args: Any, **named: Any) -> AsyncIterator[Any]:
        """Gives only the last event, which is all that a replay has."""

        async def ask(request: dict[str, Any]) -> Message:
            events = self._model.stream_response(**request)
            for response in [event.response async for event in events if event.type == "response.completed"]:
                return _ending(request, response.output, response.usage, response.id)
            raise ConnectionError("the model's stream ended without a whole answer")

        response = await self._answer(dict(zip(_POSITIONAL, args, strict=False)) | named, ask)
        yield ResponseCompletedEvent.model_construct(
            type="response.completed", response=response, sequence_number=0
        )

    async def _answer(
        self, request: dict[str, Any], ask: Callable[[dict[str, Any]], Awaitable[Message]]
    ) -> Response:
        for name in ("previous_response_id", "conversation_id", "prompt"):
            if request.get(name):
                raise UserError(
                    f"{name} relies on state that the provider keeps, which a replay could neither check nor "
                    "bring back. Pass the conversation as input, or use a session."
                )
        for tool in request["tools"]:
            if isinstance(tool, FunctionTool) and calls_of(tool) is None:
                await refuse_to_go_on(not_hooked(f"the calls of {tool.name}"))
        settings: ModelSettings = request["model_settings"]
        schema = request["output_schema"]
        model = (
            name
            if isinstance(name := getattr(self._model, "model", ""), str) and name
            else type(self._model).__name__
        )
        parts = {
            "model": model,
            "settings": _asked(settings),
            "instructions": request["system_instructions"],
            "tools": [
                *map(_offer, request["tools"]),
                *(
                    [each.tool_name, each.tool_description, each.input_json_schema]
                    for each in request["handoffs"]
                ),
            ],
            "output schema": None if schema is None or schema.is_plain_text() else schema.json_schema(),
            "history": request["input"],
        }

        async def act(go: Message) -> Message:
            headers = {**(settings.extra_headers or {}), **gateway_headers(go)}
            return await ask(
                request | {"model_settings": dataclasses.replace(settings, extra_headers=headers or None)}
            )

        async with durable_work():
            record, cleaned = await self._scope.conversation.ask_model(
                self._agent, model, parts, _prompt_in(request["input"]), act
            )
            response = Response.model_construct(**record)
            if cleaned is not None:
                for place, part in enumerate(_text_parts(response.output)):
                    part.text = "" if place else cleaned
            self._scope.text = _text_in(response.output)
            await self._prepare_calls(response.output, request["tools"], request["handoffs"])
        return response

    async def _prepare_calls(self, output: list[Any], tools: list[Any], handoffs: list[Any]) -> None:
        calls = self._scope.conversation.expect(self._agent, _calls_in(output))
        offered: dict[str, DurableCalls] = {
            tool.qualified_name: own for tool in tools if (own := calls_of(tool))
        }
        targets = {handoff.tool_name: handoff.agent_name for handoff in handoffs}
        intents, unknown = [], []
        for call, item in zip(calls, [item for item in output if item.type in _CALLS], strict=True):
            if item.type == "mcp_approval_request":
                call.reason = "require_approval"
                intents.append(call.intent() | {"effect": "read"})
            elif call.tool in offered:
                if intent := await offered[call.tool].prepare(call, item):
                    intents.append(intent)
            elif call.tool not in targets:
                unknown.append(call)
        for call in unknown:
            await call.note_refusal(f"There is no tool {call.tool}.")
        if intents and len(calls) > 1:
            await ask_about(intents, stops_to_wait=False)
        for call in [call for call in calls if call.tool in targets][:1]:  # The SDK follows only the first.
            await note_step(call.identity(), targets[call.tool])
