"""An MCP server over Streamable HTTP, on the loopback server."""

import json

from replies import Reply

BUY = ("buy", {"item": 1})
BOUGHT = {"content": [{"type": "text", "text": "Bought."}]}
STREAM = {"Content-Type": "text/event-stream"}
BROKEN_STREAM = STREAM | {"Content-Length": "9999", "Connection": "close"}


def response(request, result):
    return {"jsonrpc": "2.0", "id": request.json["id"], "result": result}


def events(*messages):
    return "".join(f"data: {json.dumps(message)}\n\n" for message in messages)


class Shop:
    """Each of `calls` serves one coming tools/call, and each of `gets` a GET."""

    def __init__(self, server, stateless=False):
        self.endpoint = server.tool("mcp")
        self.endpoint.always(self.reply)
        self.mcp = {"url": self.endpoint.url}
        self.stateless = stateless
        self.tools = [{"name": "buy", "inputSchema": {"type": "object"}}]
        self.sessions = 0
        self.calls = []
        self.gets = []

    def got(self, what):
        return [each for each in self.endpoint.requests if self.kind(each) == what]

    @staticmethod
    def kind(request):
        return request.json.get("method", "response") if request.method == "POST" else request.method

    def reply(self, request):
        match self.kind(request):
            case "server/discover" if self.stateless:
                return Reply(response(request, {"supportedVersions": ["2026-07-28"]}))
            case "server/discover":
                return Reply("no session", 400)
            case "initialize":
                self.sessions += 1
                result = response(request, {"protocolVersion": "2025-06-18"})
                return Reply(events(result), headers=STREAM | {"Mcp-Session-Id": f"s{self.sessions}"})
            case "tools/list":
                return Reply(response(request, {"tools": self.tools}))
            case "tools/call" if not self.calls:
                return Reply(response(request, BOUGHT))
            case "tools/call" | "GET" as kind:
                behaviour = (self.gets if kind == "GET" else self.calls).pop(0)
                return behaviour(request) if callable(behaviour) else behaviour
        return Reply("", 202)
