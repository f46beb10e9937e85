"""Holds a conversation through an official client that knows nothing of Perdure, and fails on its first attempt."""

import os
import sys

api, streams = sys.argv[1], sys.argv[2] == "stream"
model = os.environ["PERDURE_MODEL"]


def chat(messages):
    import openai

    request = {"model": model, "messages": messages}
    if not streams:
        return openai.OpenAI().chat.completions.create(**request).choices[0].message.content
    chunks = openai.OpenAI().chat.completions.create(**request, stream=True)
    return "".join(chunk.choices[0].delta.content or "" for chunk in chunks)


def responses(messages):
    import openai

    request = {"model": model, "input": messages}
    if not streams:
        return openai.OpenAI().responses.create(**request).output_text
    return list(openai.OpenAI().responses.create(**request, stream=True))[-1].response.output_text


def messages_api(messages):
    import anthropic

    request = {
        "model": model,
        "messages": messages,
        "max_tokens": 100,
        "extra_headers": {"anthropic-beta": "b1"},
    }
    if not streams:
        return anthropic.Anthropic().messages.create(**request).content[1].text
    with anthropic.Anthropic().messages.stream(**request) as stream:
        return "".join(stream.text_stream)


ask = {"openai-chat": chat, "openai-responses": responses, "anthropic": messages_api}[api]
history = []
for _ in range(2):
    history.append({"role": "user", "content": "Go on."})
    history.append({"role": "assistant", "content": ask(history)})
    print(history[-1]["content"])
sys.exit(os.environ["PERDURE_ATTEMPT"] == "1")
