"""Perdure's requests, held against the official SDKs: what they send, and their request types."""

import base64
import types
from collections.abc import Iterable, Sequence
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import pytest
from chatting import PDF, PNG
from provider_apis import (
    APIS,
    INSTRUCTIONS,
    PARAMETERS,
    PROMPT,
    REPLIES,
    TOOLS,
    model_at,
    provider,
    provider_dag,
)
from replies import Reply, provider_error
from typing_extensions import NotRequired, Required, get_type_hints, is_typeddict  # noqa: UP035

KEY = "sk-for-the-loopback"
USER = {"role": "user", "content": PROMPT}
FUNCTIONS = [{"name": name, "description": f"Does {name}.", "parameters": PARAMETERS} for name in TOOLS]


@pytest.fixture(autouse=True)
def only_the_loopback(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setenv("OTEL_SDK_DISABLED", "true")


def hold_chat(url, stream):
    from openai import OpenAI

    messages = [{"role": "system", "content": INSTRUCTIONS}, USER]
    tools = [{"type": "function", "function": function} for function in FUNCTIONS]
    with OpenAI(base_url=f"{url}/v1", api_key=KEY, max_retries=0) as client:
        for _ in range(3):
            asked = {"model": "m", "messages": messages, "tools": tools}
            if stream:
                with client.chat.completions.stream(
                    **asked, stream_options={"include_usage": True}
                ) as events:
                    # Less what the SDK's helper adds, which is not the provider's.
                    added = {
                        "parsed": True,
                        "tool_calls": {"__all__": {"index": True, "function": {"parsed_arguments"}}},
                    }
                    message = (
                        events.get_final_completion()
                        .choices[0]
                        .message.model_dump(exclude=added, exclude_none=True)
                    )
            else:
                message = client.chat.completions.create(**asked).choices[0].message.to_dict()
            messages.append(message)
            for call in message.get("tool_calls", []):
                messages.append(
                    {
                        "role": "tool",
                        "tool_call_id": call["id"],
                        "content": f"{call['function']['name']} is done",
                    }
                )


def hold_responses(url, stream):
    from openai import OpenAI

    items = [USER]
    asked = {
        "model": "m",
        "instructions": INSTRUCTIONS,
        "tools": [{"type": "function", "strict": False, **function} for function in FUNCTIONS],
        "store": False,
        "include": ["reasoning.encrypted_content"],
    }
    with OpenAI(base_url=f"{url}/v1", api_key=KEY, max_retries=0) as client:
        for _ in range(3):
            if stream:
                events = client.responses.create(**asked, input=items, stream=True)
                output = [event.item for event in events if event.type == "response.output_item.done"]
            else:
                output = client.responses.create(**asked, input=items).output
            items += output
            for call in (item for item in output if item.type == "function_call"):
                items.append(
                    {
                        "type": "function_call_output",
                        "call_id": call.call_id,
                        "output": f"{call.name} is done",
                    }
                )


def hold_anthropic(url, stream):
    from anthropic import Anthropic

    messages = [USER]
    tools = [{"name": name, "description": f"Does {name}.", "input_schema": PARAMETERS} for name in TOOLS]
    asked = {"model": "m", "max_tokens": 16384, "system": INSTRUCTIONS, "tools": tools, "messages": messages}
    asked["cache_control"] = {"type": "ephemeral"}
    with Anthropic(base_url=url, api_key=KEY, max_retries=0) as client:
        for _ in range(3):
            if stream:
                with client.messages.stream(**asked) as events:
                    content = events.get_final_message().content
            else:
                content = client.messages.create(**asked).content
            results = [
                {"type": "tool_result", "tool_use_id": call.id, "content": f"{call.name} is done"}
                for call in content
                if call.type == "tool_use"
            ]
            messages += [{"role": "assistant", "content": content}, {"role": "user", "content": results}]


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize("stream", [False, True], ids=["plain", "streamed"])
def test_perdure_sends_what_the_sdk_sends_for_the_same_conversation(perdure, server, api, stream):
    endpoint = provider(server, api)
    perdure.run(
        provider_dag(server, model_at(endpoint, api, stream=stream, api_key_env="KEY")), env={"KEY": KEY}
    )
    (hold_chat, hold_responses, hold_anthropic)[APIS.index(api)](endpoint.url, stream)

    names = ("Content-Type", "Authorization", "x-api-key", "anthropic-version")
    sent = [(r.method, r.path, [r.headers[name] for name in names], r.json) for r in endpoint.requests]
    assert len(sent) == 6
    assert sent[:3] == sent[3:]


def fits(value: Any, hint: Any) -> bool:
    """Unlike pydantic's check, this one refuses unknown keys and looks inside an Iterable."""
    origin, arguments = get_origin(hint), get_args(hint)
    if origin in (Required, NotRequired, Annotated):
        return fits(value, arguments[0])
    if origin in (Union, types.UnionType):
        return any(fits(value, option) for option in arguments)
    if origin is Literal:
        return value in arguments
    if origin in (list, Iterable, Sequence):
        return isinstance(value, list) and all(fits(element, arguments[0]) for element in value)
    if is_typeddict(hint):
        hints = get_type_hints(hint, include_extras=True)
        required = {key for key, member in hints.items() if get_origin(member) is Required}
        return (
            isinstance(value, dict)
            and required <= value.keys() <= hints.keys()
            and all(fits(member, hints[key]) for key, member in value.items())
        )
    return isinstance(value, origin or hint)


def without_extensions(reply):
    """OpenAI's own server sends none."""
    for choice in reply.get("choices", []):
        del choice["message"]["reasoning_content"]
        for call in choice["message"].get("tool_calls", []):
            del call["extra_content"]
    return reply


def request_type(api, stream):
    if api == "anthropic":
        from anthropic.types import message_create_params as module
    elif api == "openai-chat":
        from openai.types.chat import completion_create_params as module
    else:
        from openai.types.responses import response_create_params as module
    name = {"anthropic": "Message", "openai-chat": "Completion", "openai-responses": "Response"}[api]
    return getattr(module, f"{name}CreateParams{'Streaming' if stream else 'NonStreaming'}")


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize("stream", [False, True], ids=["plain", "streamed"])
def test_requests_fit_the_sdks_types(perdure, server, api, stream):
    """With another model's turn, a failed tool, an output schema, an empty answer and a correction."""
    other = APIS[APIS.index(api) - 1]
    main, spare = provider(server, api), provider(server, other, "spare")

    def answer(turn, text, tool=None):
        return Reply(without_extensions(REPLIES[api](turn, text, tool)))

    main.next(provider_error(503), answer(2, "", "issue_refund"), answer(3, ""), answer(4, '{"order": "17"}'))
    dag = provider_dag(server, model_at(main, api, stream=stream, structured_output=True, fallback="spare"))
    dag["models"]["main"]["name"] = "gpt-5.5"  # So that it gets a cache key.
    dag["models"]["spare"] = model_at(spare, other)
    dag["agents"]["support"]["output_schema"] = PARAMETERS
    server.tool("issue_refund").always(Reply("no such order", 404))

    assert perdure.run(dag).task("settle")["output"] == {"order": "17"}

    expected = request_type(api, stream)
    assert main.count == 4
    for request in main.requests:
        assert fits(request.json, expected), request.body
    last = main.requests[-1].json
    assert "json_schema" in str(last.get("response_format") or last.get("text") or last["output_config"])
    history = "input" if api == "openai-responses" else "messages"
    assert not fits(last | {history: [USER | {"unknown": 1}]}, expected)


@pytest.mark.parametrize("api", APIS)
def test_requests_with_files_fit_the_sdks_types(perdure, server, api):
    """In the first prompt, in a tool's result, and in a later prompt of the session."""
    main = provider(server, api)
    turns = [(1, "", "issue_refund"), (2, "Done.", None), (3, "Done.", None)]
    main.next(*[Reply(without_extensions(REPLIES[api](*turn))) for turn in turns])
    dag = provider_dag(server, model_at(main, api))
    dag["tools"]["issue_refund"]["output"] = "file"
    server.tool("issue_refund").always(Reply(PNG))
    files = [perdure.write(PDF, "invoice"), perdure.write(PNG, "photo.png")]
    dag["tasks"]["settle"] |= {"attachments": files, "session": "one"}

    for run in ("r1", "r2"):
        perdure.run(dag, run=run)

    last = main.requests[-1]
    assert fits(last.json, request_type(api, False)), last.body
    assert [last.body.count(base64.b64encode(content)) for content in (PDF, PNG)] == [2, 3]
