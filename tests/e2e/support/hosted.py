"""Tasks whose own process takes steps: the programs in programs/, and a provider for them to talk to."""

import json
import sys
from collections import Counter
from pathlib import Path
from typing import Any

from driver import Dag
from loopback import Server
from provider_apis import chat_events, event_stream
from replies import Behaviour, Reply, Request

HERE = Path(__file__).parent
SDK = HERE.parents[2] / "sdk" / "python"
OLD_AGENTS = Path(sys.prefix) / "old-agents"  # Installed by ./dev.
REAL_KEY = "sk-the-providers-real-key"
FRAMEWORKS = ("agents", "agents-0.20", "strands")
# A client with nothing to import, for the tests that are not about the official ones.
BARE = """
import json, os, sys, urllib.error, urllib.request
def ask(body, route="/chat/completions", headers={}, base=os.environ["OPENAI_BASE_URL"]):
    headers = {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"], **headers}
    request = urllib.request.Request(base + route, json.dumps(body).encode(), headers)
    try:
        return json.load(urllib.request.urlopen(request))
    except urllib.error.HTTPError as error:
        return [error.code, json.load(error)["error"]]
def say(text, headers={}):
    return ask({"messages": [{"role": "user", "content": text}]}, headers=headers)
def step(body, route=""):
    return ask(body, "/api/v1/steps" + route, base=os.environ["PERDURE_STEP_URL"])
"""


def python_env(server: Server, framework: str = "", **setup: Any) -> dict[str, str]:
    for tool in ("issue_refund", "lookup", "lookup_order", "send_email"):
        server.tool(tool)
    path = [SDK / "src", HERE / "programs", *([OLD_AGENTS] if framework == "agents-0.20" else [])]
    return {
        "PYTHONPATH": ":".join(map(str, path)),
        "SETUP": json.dumps({"server": server.url, "framework": framework, **setup}),
        "OPENAI_AGENTS_DISABLE_TRACING": "1",
        "OTEL_SDK_DISABLED": "true",
        "AWS_EC2_METADATA_DISABLED": "true",
    }


def gateway_dag(server: Server, task: dict[str, Any], api: str = "openai-chat", **model: Any) -> Dag:
    main = {"api": api, "name": "m", "base_url": f"{server.url}/provider/v1", "request_retries": 0, **model}
    return {"id": "own", "models": {"main": main}, "tasks": {"settle": {"model": "main", **task}}}


def script_task(server: Server, source: str, **keys: Any) -> dict[str, Any]:
    return {"command": [sys.executable, "-"], "stdin": source, "env": python_env(server), **keys}


def support_command(framework: str) -> list[str]:
    program = "support_strands.py" if framework == "strands" else "support_agents.py"
    return [sys.executable, str(HERE / "programs" / program)]


def support_dag(
    server: Server, framework: str, setup: dict[str, Any], api: str = "openai-chat", **keys: Any
) -> Dag:
    env = python_env(server, framework, api=api, **setup)
    return gateway_dag(server, {"command": support_command(framework), "env": env, **keys}, api)


def text_of(content: Any) -> str:
    return content if isinstance(content, str) else "".join(part["text"] for part in content)


class Provider:
    """Chat Completions for several agents, each known by its instructions. It streams when it is asked to."""

    def __init__(self, server: Server, **scripts: list[Behaviour]) -> None:
        self.scripts = scripts
        self.once: dict[tuple[str, int], Behaviour] = {}
        self._endpoint = server.tool("provider")
        self._endpoint.always(self._answer)

    @staticmethod
    def _place(request: Request) -> tuple[str, int]:
        return text_of(request.json["messages"][0]["content"]), request.turn

    def _answer(self, request: Request) -> Reply:
        agent, turn = place = self._place(request)
        for behaviour in (self.once.pop(place, None), self.scripts[agent][turn - 1]):
            if reply := behaviour(request) if callable(behaviour) else behaviour:
                break
        assert reply
        if reply.status != 200 or not request.json.get("stream"):
            return reply
        message = reply.body["choices"][0]["message"]
        calls = message.get("tool_calls", [])
        choice = reply.body["choices"][0] | {
            "message": {
                "reasoning_content": message.get("reasoning_content", ""),
                "content": message["content"] or "",
            }
        }
        events = list(chat_events(reply.body | {"choices": [choice], "created": 1, "model": "m"}))
        if calls:
            events[0]["choices"][0]["delta"]["tool_calls"] = [
                call | {"index": index} for index, call in enumerate(calls)
            ]
        return event_stream(events, "data: [DONE]\n\n")

    def turns(self, agent: str = "support") -> list[int]:
        return [turn for asker, turn in map(self._place, self._endpoint.requests) if asker == agent]

    def told(self, agent: str = "support") -> list[str]:
        """The tools' results in its latest request."""
        last = [request for request in self._endpoint.requests if self._place(request)[0] == agent][-1]
        return [text_of(result) for result in last.results]


def calls_made(server: Server) -> dict[str, int]:
    return Counter(request.endpoint for request in server.requests if request.endpoint != "provider")
