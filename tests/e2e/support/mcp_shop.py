"""An MCP server on stdio. Its arguments name its quirks, and a call's `then` says how that call goes.

It notes its pid in the file `servers`, and every message in `received`. The file `stock` overrides its tools.
"""

import json
import os
import select
import signal
import subprocess
import sys
import time

QUIRKS = set(sys.argv[1:])
STATELESS = "2026-07-28"
HINTS = {"look": {"readOnlyHint": True}, "set": {"idempotentHint": True}}
held = []


def note(name, line):
    with open(name, "a") as file:
        file.write(f"{line}\n")


def send(message):
    print(json.dumps(message), flush=True)


def garble(message):
    print(json.dumps(message)[:-3], flush=True)


def result(request, value):
    return {"jsonrpc": "2.0", "id": request["id"], "result": value}


def refuse(request, code, text, data=None):
    send({"jsonrpc": "2.0", "id": request["id"], "error": {"code": code, "message": text, "data": data}})


def text(words, **more):
    return {"content": [{"type": "text", "text": words}], **more}


def discover(request):
    if "from_the_future" in QUIRKS:
        refuse(request, -32022, "Unsupported version", {"supported": ["2099-01-01"]})
    elif "stateless" in QUIRKS:
        send(result(request, {"supportedVersions": [STATELESS], "capabilities": {"tools": {}}}))
    elif "touchy" in QUIRKS:
        sys.exit("expected initialize")
    elif "silent" not in QUIRKS:
        refuse(request, -32601, "Method not found")


def initialize(request):
    if "deaf_to_handshakes" in QUIRKS:
        return
    if QUIRKS & {"stateless", "from_the_future"} and STATELESS not in QUIRKS:
        refuse(request, -32601, "Method not found")
    else:
        version = next((quirk for quirk in QUIRKS if quirk[0].isdigit()), "2025-11-25")
        known = {"capabilities": {"tools": {}}, "serverInfo": {"name": "shop", "version": "1"}}
        send(result(request, {"protocolVersion": version, **known}))


def list_tools(request):
    names = ["buy", "look", "set"]
    if os.path.exists("stock"):
        with open("stock") as file:
            names = file.read().split()
    tools = [
        {"name": name, "inputSchema": {"type": "object"}, "annotations": HINTS.get(name, {})}
        for name in names
    ]
    tools[0]["outputSchema"] = {"type": "object", "properties": {"total": {"type": "number"}}}
    cursor = request.get("params", {}).get("cursor")
    if "circular" in QUIRKS:
        send(result(request, {"tools": [], "nextCursor": "a" if cursor == "b" else "b"}))
    elif "paged" in QUIRKS:  # The first cursor is the empty string.
        page = 0 if cursor is None else len(cursor) + 1
        more = "x" * page if page + 1 < len(tools) else None
        send(result(request, {"tools": [tools[page]], "nextCursor": more}))
    else:
        send(result(request, {"tools": tools}))


def call(request):
    params = request["params"]
    arguments = params["arguments"]
    done = result(request, text(f"{params['name']} {json.dumps(arguments)}"))
    match arguments.get("then"):
        case "hang":
            pass
        case "die":
            sys.exit(f"out of stock {os.environ.get('TOKEN', '')}")
        case "stop_reading":
            send(done)
            select.select([0], [], [])  # The next request is in the pipe, unread.
            os._exit(0)
        case "leave_a_reader":
            # Out of the engine's reach, it reads the pipe as soon as a second server has started.
            script = "i=0; until [ $(wc -l < servers) = 2 ] || [ $((i += 1)) = 999 ]; do sleep 0.05; done; wc -c > read"
            quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
            subprocess.Popen(["sh", "-c", script], start_new_session=True, **quiet)
            send(done)
            select.select([0], [], [])
            os._exit(0)
        case "hold":
            held.append(done)
        case "batch":
            send([done, *held])
        case "chatter":
            print("Listening...\n[1]\n", flush=True)
            send(
                {
                    "jsonrpc": "2.0",
                    "method": "notifications/message",
                    "params": {"level": "info", "data": "busy"},
                }
            )
            send({"jsonrpc": "2.0", "id": request["id"], "method": "ping"})
            send({"jsonrpc": "2.0", "id": "s", "method": "sampling/createMessage", "params": {}})
            held.append(done)
        case "leak":
            print(f"using {os.environ['TOKEN']}", file=sys.stderr, flush=True)
            send(result(request, text(f"the token is {os.environ['TOKEN']}")))
        case "refuse":
            refuse(request, -32602, "No such item")
        case "garble":
            garble(done)
        case "stutter":
            for reply in (done, *held):
                garble(reply)
            send([done, *held])
        case "flood":
            send(result(request, text("x" * 33 * 2**20)))
        case "ask" if "requestState" not in params or arguments.get("forever"):
            asked = {"q": {"method": arguments["for"], "params": {}}}
            send(
                result(
                    request, {"resultType": "input_required", "inputRequests": asked, "requestState": "s1"}
                )
            )
        case _:
            send(result(request, arguments["reply"]) if "reply" in arguments else done)


def main():
    if "stubborn" in QUIRKS:
        signal.signal(signal.SIGTERM, lambda *_: note("signals", "TERM"))
    note("servers", os.getpid())
    if "slow" in QUIRKS:
        time.sleep(0.5)
    methods = {
        "server/discover": discover,
        "initialize": initialize,
        "tools/list": list_tools,
        "tools/call": call,
    }
    for line in sys.stdin:
        message = json.loads(line)
        note("received", json.dumps({**message, "pid": os.getpid()}))
        if message.get("method") in methods and "mute" not in QUIRKS:
            methods[message["method"]](message)
        elif message.get("id") == "s":
            send(held.pop())
    while "stubborn" in QUIRKS:
        signal.pause()


main()
