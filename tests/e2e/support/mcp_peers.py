"""The MCP servers that tests run, and the DAG that uses them."""

import functools
import json
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

import pytest
from driver import Dag, Perdure
from loopback import Server
from replies import asks, says

HERE = Path(__file__).parent
NODE_BIN = HERE.parents[2] / "build/node/node_modules/.bin"
# With it a program listens on the loopback interface alone.
PRELOADED_NODE = ["node", "--import", str(HERE / "node/preload.mjs")]


@functools.cache
def node_version() -> tuple[int, ...]:
    return tuple(map(int, subprocess.check_output(["node", "-p", "process.versions.node"]).split(b".")))


def node_tools(perdure: Perdure, oldest: tuple[int, int] = (18, 19)) -> None:
    """Puts Node and the programs of node/package.json on the PATH."""
    node = shutil.which("node")
    if not node or not NODE_BIN.is_dir():
        pytest.fail("the MCP reference servers are not installed; run ./dev test", pytrace=False)
    if node_version() < oldest:
        pytest.skip(f"needs Node {oldest[0]}.{oldest[1]} or later")
    perdure.env["PATH"] += f":{NODE_BIN}:{Path(node).parent}"


def shop(*quirks: str, **keys: Any) -> dict[str, Any]:
    """The `mcp` of a server that mcp_shop.py plays on stdio."""
    return {"command": [sys.executable, "-S", str(HERE / "mcp_shop.py"), *quirks], **keys}


def received(perdure: Perdure, method: str | None = None) -> list[dict[str, Any]]:
    """What those servers have read, each message with the `pid` of its reader."""
    messages = [json.loads(line) for line in perdure.lines("received")]
    return [message for message in messages if method in (None, message.get("method"))]


def mcp_dag(server: Server, mcp: dict[str, Any], *turns: Any, tool: Any = None, **task_keys: Any) -> Dag:
    """The task `work` has the server `shop`. In each turn its model asks for a call, or for a list of them."""
    answers = [asks(*turn) if isinstance(turn, list) else asks(turn) for turn in turns]
    server.model().script(*answers, says("Done."))
    return {
        "id": "shopping",
        "defaults": {"retry_delay": 0},
        "models": {"main": server.model().definition()},
        "tools": {"shop": {"mcp": mcp, **(tool or {})}},
        "agents": {"clerk": {"model": "main", "tools": ["shop"]}},
        "tasks": {"work": {"agent": "clerk", "prompt": "Go.", **task_keys}},
    }


def told(server: Server) -> list[str]:
    """The results that the model last saw."""
    return server.model().requests[-1].results


def offered(server: Server, request: int = -1) -> list[str]:
    return [tool["function"]["name"] for tool in server.model().requests[request].json.get("tools", [])]
