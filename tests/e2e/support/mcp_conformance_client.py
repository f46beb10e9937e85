"""The client that the conformance suite starts: `perdure run`, with a model that calls every tool it is offered.

Usage: mcp_conformance_client.py BINARY URL
"""

import json
import os
import sys
from pathlib import Path

from driver import Perdure
from loopback import Server
from mcp_peers import mcp_dag
from replies import asks, says

ARGUMENTS = {"add_numbers": {"a": 2, "b": 3}, "valid_tool": {"region": "us-west1"}}


def calls_for(schemas):
    if given := json.loads(os.environ.get("MCP_CONFORMANCE_CONTEXT", "{}")).get("toolCalls"):
        # Perdure lets no null through where a schema wants a boolean, so that argument is left out.
        return [
            (call["name"], {name: value for name, value in call["arguments"].items() if value is not None})
            for call in given
        ]
    if "json_schema_echo" in schemas:
        return [("json_schema_echo", {"schema": schemas["json_schema_2020_12_tool"]})]
    return [(name, ARGUMENTS.get(name, {})) for name in schemas]


def call_the_tools(request):
    tools = [tool["function"] for tool in request.json.get("tools", [])]
    calls = calls_for({tool["name"]: tool["parameters"] for tool in tools})
    Path("offered.json").write_text(json.dumps([tool["name"] for tool in tools]))
    return asks(*calls)(request) if calls else says("Done.")


with Server() as server, Perdure(Path(sys.argv[1]), Path.cwd()) as perdure:
    dag = mcp_dag(server, {"url": sys.argv[2]})
    server.model().script(call_the_tools, says("Done."))
    perdure.run(dag)
