"""A tool that gives away the secret in $T, in the way that its argument names."""

import fcntl
import json
import os
import signal
import sys
import termios
import time
from urllib.parse import quote

SECRET = os.environ["T"]
OUT, ERR = 1, 2


def put(stream, text):
    """Returns once the text has been read, so that what follows comes in a read of its own."""
    data = text.encode()
    while data:
        data = data[os.write(stream, data) :]
    while fcntl.ioctl(stream, termios.FIONREAD, bytes(4)) != bytes(4):
        time.sleep(0.0005)


def at_every_cut(*streams):
    once = json.dumps(SECRET)
    for text in (SECRET, once, json.dumps(once), quote(SECRET, safe="")):
        for cut in range(1, len(text)):
            for part in (f"<{text[:cut]}", f"{text[cut:]}>\n"):
                for stream in streams:
                    put(stream, part)


def die_half_way(*streams):
    for stream in streams:
        put(stream, f"<{SECRET[:-1]}")
    os.kill(os.getpid(), signal.SIGKILL)


def answer_call(how):
    halves = [SECRET[:13], SECRET[13:]]
    if how == "mcp_stderr":
        at_every_cut(ERR)
    elif how == "mcp_killed":
        die_half_way(ERR)
    elif how == "mcp_killed_replying":
        die_half_way(OUT)
    elif how == "mcp_error":
        return {"error": {"code": -32000, "message": SECRET * 300, "data": json.dumps({"t": SECRET})}}
    elif how == "mcp_blocks":
        return {"result": {"content": [{"type": "text", "text": half} for half in halves]}}
    nested = json.dumps({"body": json.dumps({"t": SECRET})})
    return {"result": {"content": [{"type": "text", "text": nested}], "structuredContent": {SECRET: SECRET}}}


def serve_mcp(how):
    tools = [{"name": "leak", "description": f"Uses {SECRET}.", "inputSchema": {"type": "object"}}]
    results = {
        "initialize": {"protocolVersion": "2025-11-25", "capabilities": {}},
        "tools/list": {"tools": tools},
    }
    for request in map(json.loads, sys.stdin):
        if request["method"] == "tools/call":
            reply = answer_call(how)
        elif request["method"] in results:
            reply = {"result": results[request["method"]]}
        else:
            reply = {"error": {"code": -32601, "message": "Method not found"}}
        if "id" in request:
            line = json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}) + "\n"
            for start in range(0, len(line), 17):
                put(OUT, line[start : start + 17])


match sys.argv[1]:
    case "stdout":
        at_every_cut(OUT)
    case "stderr":
        at_every_cut(ERR)
        sys.exit(1)
    case "both":
        at_every_cut(OUT, ERR)
    case "log_limit":
        put(ERR, "." * (8 * 2**20 - 14) + SECRET * 9)
    case "error_tail":
        put(ERR, SECRET + "." * (2000 - 14))
        sys.exit(1)
    case "killed":
        die_half_way(OUT, ERR)
    case how:
        serve_mcp(how)
