"""What is particular to the SDK's MCP tools."""

import functools
import importlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from agents import FunctionTool
from agents.tool import ToolOriginType, get_function_tool_origin

from perdure._mcp import McpCall, is_once_call, watching
from perdure._policy import Effect


@functools.cache
def _hide_retry_budget() -> None:
    """A resend would be refused in any case, but the SDK would back off and try again, perhaps for ever."""
    name = "max_retry_attempts"
    server: Any = importlib.import_module("agents.mcp.server").MCPServer
    budget = property(
        lambda self: 0 if is_once_call() else vars(self).get(name, 0),
        lambda self, attempts: vars(self).update({name: attempts}),
    )
    setattr(server, name, budget)


@contextmanager
def watching_if_mcp(tool: FunctionTool, effect: Effect) -> Iterator[McpCall | None]:
    if (origin := get_function_tool_origin(tool)) is None or origin.type != ToolOriginType.MCP:
        yield None
        return
    _hide_retry_budget()
    with watching(effect) as call:
        yield call


def text_of_mcp_result(output: Any) -> str:
    parts = output if isinstance(output, list) else [output]
    return "\n".join(part if isinstance(part, str) else part.get("text", "") for part in parts)
