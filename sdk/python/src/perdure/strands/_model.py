"""Middleware that makes each answer a step."""

import copy
import json
from collections.abc import AsyncGenerator, Iterator
from typing import Any

from strands.middleware import InvokeModelContext, ModelStopReason
from strands.types._events import TextStreamEvent
from strands.types.session import decode_bytes_values, encode_bytes_values

from perdure._conversation import answered, gateway_headers
from perdure._steps import Message
from perdure.strands._checks import guard_tools
from perdure.strands._scope import scope_of, text_in

_GATEWAY_MODELS = {"AnthropicModel", "OpenAIModel", "OpenAIResponsesModel"}


def _calls_in(message: Any) -> Iterator[tuple[str, str, str]]:
    for use in (block["toolUse"] for block in message["content"] if "toolUse" in block):
        yield use["toolUseId"], use["name"], json.dumps(use["input"], ensure_ascii=False)


def _with_headers(model: Any, headers: dict[str, str]) -> Any:
    if not headers or not _GATEWAY_MODELS & {kind.__name__ for kind in type(model).__mro__}:
        return model
    params = model.config.get("params") or {}
    model = copy.copy(model)
    model.config = {
        **model.config,
        "params": {**params, "extra_headers": {**params.get("extra_headers", {}), **headers}},
    }
    return model


def _replace_text(message: Any, text: str) -> None:
    """The first block of text gets all of it."""
    blocks = message["content"]
    first = next(place for place, block in enumerate(blocks) if "text" in block)
    rest = [block for block in blocks[first:] if "text" not in block]
    blocks[first:] = [{"text": text}, *rest] if text else rest


def _ending(tools: list[str], stop_reason: str, message: Any, usage: Any, metrics: Any) -> Message:
    record = encode_bytes_values(
        {"stop_reason": stop_reason, "message": message, "usage": usage, "metrics": metrics}
    )
    names = {
        "input_tokens": "inputTokens",
        "output_tokens": "outputTokens",
        "cached_tokens": "cacheReadInputTokens",
        "cache_write_tokens": "cacheWriteInputTokens",
    }
    counts = {ours: usage.get(theirs) or 0 for ours, theirs in names.items()}
    # Anthropic and Bedrock leave the cache out of inputTokens, and others do not. totalTokens always has it.
    cache = counts["cached_tokens"] + counts["cache_write_tokens"]
    if max(cache, (usage.get("totalTokens") or 0) - counts["output_tokens"]) > counts["input_tokens"]:
        counts["input_tokens"] += cache
    has_media = any(block.keys() - {"text", "reasoningContent"} for block in message["content"])
    return answered(record, text_in(message), _calls_in(message), counts, tools, has_media)


async def journal_answer(context: InvokeModelContext, proceed: Any) -> AsyncGenerator[Any, None]:
    if (own := scope_of(context.agent)) is None:
        async for event in proceed(context):
            yield event
        return
    if context.model.stateful:
        raise ValueError(
            "A stateful model relies on what the provider keeps, which a replay could neither check nor bring back."
        )
    config = context.model.get_config()
    settings = dict(config) if isinstance(config, dict) else {}
    model = str(settings.pop("model_id", None) or type(context.model).__name__)
    settings["params"] = {
        name: value for name, value in (settings.get("params") or {}).items() if name != "extra_headers"
    }
    schema = context.structured_output_model
    parts = {
        "model": model,
        "settings": [settings, context.tool_choice],
        "instructions": context.system_prompt,
        "tools": context.tool_specs,
        "output schema": schema and schema.model_json_schema(),
        # The other members of a message are ids and timings.
        "history": [[message["role"], message["content"]] for message in context.messages],
    }

    async def act(go: Message) -> Message:
        events = proceed(context.replace(model=_with_headers(context.model, gateway_headers(go))))
        stop = [event async for event in events if isinstance(event, ModelStopReason)][-1]["stop"]
        if stop[0] == "cancelled":
            raise RuntimeError("the agent was cancelled before the model had answered")
        return _ending([spec["name"] for spec in context.tool_specs or ()], *stop)

    prompt = text_in(context.messages[-1]) if context.messages else None
    recorded, cleaned = await own.conversation.ask_model(own.agent.name, model, parts, prompt, act)
    record = decode_bytes_values(recorded)
    if cleaned is not None:
        _replace_text(record["message"], cleaned)
    own.text = text_in(record["message"])
    guard_tools(own.agent)
    own.made.clear()
    own.conversation.expect(own.agent.name, _calls_in(record["message"]))
    # In one piece, so that a callback handler sees the same on a replay.
    if own.text:
        yield TextStreamEvent({"text": own.text}, own.text)
    yield ModelStopReason(**record)
