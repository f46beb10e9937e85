"""One conversation with signed reasoning, as each provider's API would hold it, plain or streamed."""

import json
from collections.abc import Iterator
from typing import Any

from driver import Dag
from loopback import Server, Tool
from replies import Reply, Request

Event = dict[str, Any]

APIS = ("openai-chat", "openai-responses", "anthropic")
INSTRUCTIONS = "Settle the ticket."
PROMPT = "Refund order 17."
PARAMETERS = {"type": "object", "properties": {"order": {"type": "string"}}}
TOOLS = ("lookup_order", "issue_refund")
# The text of each answer, and the tool that it calls.
TURNS = (("Let me look…", TOOLS[0]), ("It is due.", TOOLS[1]), ("Refunded.", None))
ARGUMENTS = '{"order":"17"}'


def halves(text: str) -> list[str]:
    return [text[: len(text) // 2], text[len(text) // 2 :]]


def chat_reply(turn: int, text: str, tool: str | None) -> Event:
    message: Event = {"role": "assistant", "content": text, "reasoning_content": f"Thought {turn}"}
    if tool:
        function = {"name": tool, "arguments": ARGUMENTS}
        signed = {"google": {"thought_signature": f"signature{turn}"}}
        message["tool_calls"] = [
            {"id": f"call_{turn}", "type": "function", "function": function, "extra_content": signed}
        ]
    choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if tool else "stop"}
    usage = {
        "prompt_tokens": 10,
        "completion_tokens": 3,
        "total_tokens": 13,
        "prompt_tokens_details": {"cached_tokens": 4},
    }
    return {
        "id": "c",
        "object": "chat.completion",
        "created": 1,
        "model": "m",
        "choices": [choice],
        "usage": usage,
    }


def chat_events(reply: Event) -> Iterator[Event]:
    def chunk(delta: Event, reason: str | None = None) -> Event:
        choice = {"index": 0, "delta": delta, "finish_reason": reason}
        return reply | {"object": "chat.completion.chunk", "choices": [choice], "usage": None}

    message = reply["choices"][0]["message"]
    yield chunk({"role": "assistant"})
    for key in ("reasoning_content", "content"):
        yield from (chunk({key: half}) for half in halves(message[key]))
    for call in message.get("tool_calls", []):
        yield chunk({"tool_calls": [call | {"index": 0, "function": call["function"] | {"arguments": ""}}]})
        for half in halves(call["function"]["arguments"]):
            yield chunk({"tool_calls": [{"index": 0, "function": {"arguments": half}}]})
    yield chunk({}, reply["choices"][0]["finish_reason"])
    yield reply | {"object": "chat.completion.chunk", "choices": []}


def responses_reply(turn: int, text: str, tool: str | None) -> Event:
    part = {"type": "output_text", "text": text, "annotations": []}
    output: list[Event] = [
        {"type": "reasoning", "id": f"rs_{turn}", "summary": [], "encrypted_content": f"signature{turn}"},
        {
            "type": "message",
            "id": f"msg_{turn}",
            "role": "assistant",
            "status": "completed",
            "content": [part],
        },
    ]
    if tool:
        output[1]["phase"] = "commentary"
        output.append(
            {
                "type": "function_call",
                "id": f"fc_{turn}",
                "call_id": f"call_{turn}",
                "name": tool,
                "arguments": ARGUMENTS,
            }
        )
    usage = {
        "input_tokens": 10,
        "output_tokens": 3,
        "total_tokens": 13,
        "input_tokens_details": {"cached_tokens": 4},
        "output_tokens_details": {"reasoning_tokens": 1},
    }
    return {
        "id": "r",
        "object": "response",
        "status": "completed",
        "error": None,
        "output": output,
        "usage": usage,
    }


def responses_events(reply: Event) -> Iterator[Event]:
    yield {
        "type": "response.created",
        "response": reply | {"status": "in_progress", "output": [], "usage": None},
    }
    for index, item in enumerate(reply["output"]):
        yield {"type": "response.output_item.added", "output_index": index, "item": item}
        yield {"type": "response.output_item.done", "output_index": index, "item": item}
    yield {"type": "response.completed", "response": reply}


def anthropic_reply(turn: int, text: str, tool: str | None) -> Event:
    content: list[Event] = [
        {"type": "thinking", "thinking": f"Thought {turn}", "signature": f"signature{turn}"},
        {"type": "text", "text": text},
    ]
    if tool:
        content.append(
            {"type": "tool_use", "id": f"call_{turn}", "name": tool, "input": json.loads(ARGUMENTS)}
        )
    return {
        "id": "m",
        "type": "message",
        "role": "assistant",
        "model": "m",
        "content": content,
        "stop_reason": "tool_use" if tool else "end_turn",
        "usage": {"input_tokens": 6, "cache_read_input_tokens": 4, "output_tokens": 3},
    }


def anthropic_events(reply: Event) -> Iterator[Event]:
    usage = reply["usage"] | {"output_tokens": 1}
    yield {"type": "message_start", "message": reply | {"content": [], "stop_reason": None, "usage": usage}}
    for index, block in enumerate(reply["content"]):
        kind = block["type"]
        empty: Event = {"input": {}} if kind == "tool_use" else {kind: ""}
        if kind == "tool_use":
            deltas = [{"type": "input_json_delta", "partial_json": half} for half in halves(ARGUMENTS)]
        else:
            deltas = [{"type": f"{kind}_delta", kind: half} for half in halves(block[kind])]
        if kind == "thinking":
            empty["signature"] = ""
            deltas.append({"type": "signature_delta", "signature": block["signature"]})
        yield {"type": "content_block_start", "index": index, "content_block": block | empty}
        yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
        yield {"type": "content_block_stop", "index": index}
    yield {
        "type": "message_delta",
        "delta": {"stop_reason": reply["stop_reason"]},
        "usage": {"output_tokens": 3},
    }
    yield {"type": "message_stop"}


REPLIES = dict(zip(APIS, (chat_reply, responses_reply, anthropic_reply), strict=True))
EVENTS = dict(zip(APIS, (chat_events, responses_events, anthropic_events), strict=True))


def history_of(request: Request) -> list[Event]:
    return request.json.get("input") or request.json["messages"]


def turn_of(request: Request) -> int:
    return 1 + sum(entry.get("role") == "assistant" for entry in history_of(request))


def event_stream(events: list[Event], end: str = "") -> Reply:
    text = "".join(
        (f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}\n\n"
        for event in events
    )
    return Reply(text + end, headers={"Content-Type": "text/event-stream; charset=utf-8"})


def provider(server: Server, api: str, name: str = "provider", stream: bool | None = None) -> Tool:
    """Serves TURNS. It streams when it is asked to, unless `stream` decides."""

    def answer(request: Request) -> Reply:
        turn = turn_of(request)
        reply = REPLIES[api](turn, *TURNS[turn - 1])
        if not (request.json.get("stream") if stream is None else stream):
            return Reply(reply)
        return event_stream(list(EVENTS[api](reply)), "data: [DONE]\n\n" if api == "openai-chat" else "")

    endpoint = server.tool(name)
    endpoint.always(answer)
    return endpoint


def model_at(endpoint: Tool, api: str, **keys: Any) -> dict[str, Any]:
    return {"api": api, "name": "m", "base_url": f"{endpoint.url}/v1", "request_retries": 0, **keys}


def provider_dag(server: Server, model: dict[str, Any]) -> Dag:
    tools = {}
    for name in TOOLS:
        server.tool(name).always(Reply(f"{name} is done"))
        tools[name] = {
            "description": f"Does {name}.",
            "parameters": PARAMETERS,
            "http": server.tool(name).url,
        }
    return {
        "id": "refunds",
        "models": {"main": model},
        "tools": tools,
        "agents": {"support": {"model": "main", "instructions": INSTRUCTIONS, "tools": list(TOOLS)}},
        "tasks": {"settle": {"agent": "support", "prompt": PROMPT}},
    }
