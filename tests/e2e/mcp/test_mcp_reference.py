"""Against programs that we did not write: the MCP reference servers and the conformance suite."""

import json
import re
import shlex
import sys

import pytest
from mcp_peers import HERE, NODE_BIN, PRELOADED_NODE, mcp_dag, node_tools, offered, told
from processes import Process

# server-everything has others that fetch URLs or show the environment.
CALLS = [
    ("echo", {"message": "héllo"}),
    ("get-sum", {"a": 2, "b": 3}),
    ("get-tiny-image", {}),
    ("get-structured-content", {"location": "Chicago"}),
    ("get-resource-links", {"count": 1}),
    ("trigger-long-running-operation", {"duration": 0.1, "steps": 2}),
]


def use_everything(perdure, server, mcp):
    perdure.run(mcp_dag(server, mcp | {"tools": [name for name, _ in CALLS]}, CALLS))
    echo, total, image, structured, links, long = told(server)
    assert (echo, total) == ("Echo: héllo", "The sum of 2 and 3 is 5.")
    assert "(image/png, " in image and "[link to demo://" in links and "completed" in long
    assert b'"url":"data:image/png;base64,iVBORw0KGgo' in server.model().requests[-1].body
    assert "temperature" in json.loads(structured)


def test_server_everything_on_stdio(perdure, server):
    node_tools(perdure)
    use_everything(perdure, server, {"command": ["mcp-server-everything", "stdio"]})


def test_server_everything_over_http(perdure, server):
    node_tools(perdure)
    command = [*PRELOADED_NODE, str(NODE_BIN / "mcp-server-everything"), "streamableHttp"]
    peer = Process(command, perdure.folder, perdure.env | {"PORT": "0"})
    try:
        peer.wait_for("bound to 127.0.0.1:")
        address = re.findall(r"bound to (\S+);", peer.errors_so_far())[0]
        use_everything(perdure, server, {"url": f"http://{address}/mcp"})
    finally:
        said = peer.kill().out
    assert "session termination request" in said


def test_server_filesystem(perdure, server):
    node_tools(perdure)
    perdure.write("one\n", "data/a.txt")
    turns = [
        ("write_file", {"path": "b.txt", "content": "two"}),
        [("read_text_file", {"path": name}) for name in ("a.txt", "b.txt", "missing.txt")],
        ("write_file", {"path": "c.txt"}),
    ]
    perdure.run(
        mcp_dag(server, {"command": ["mcp-server-filesystem", "./data"], "trust_hints": True}, *turns)
    )
    assert {"edit_file", "list_directory", "move_file"} < set(offered(server))
    _, one, two, missing, incomplete = told(server)
    assert (one, two, perdure.lines("data/b.txt")) == ("one\n", "two", ["two"])
    assert "ENOENT" in missing and json.loads(incomplete)["error"] == "invalid_arguments"


@pytest.mark.parametrize(
    ("version", "scenario"),
    [
        ("2025-11-25", "initialize"),
        ("2025-11-25", "tools_call"),
        ("2025-11-25", "sse-retry"),
        ("2025-11-25", "json-schema-2020-12-preservation"),
        ("2026-07-28", "tools_call"),
        ("2026-07-28", "request-metadata"),
        ("2026-07-28", "sep-2322-client-request-state"),
        ("2026-07-28", "http-standard-headers"),
        ("2026-07-28", "http-custom-headers"),
        ("2026-07-28", "http-invalid-tool-headers"),
        ("2026-07-28", "json-schema-ref-no-deref"),
        ("2026-07-28", "json-schema-2020-12-preservation"),
    ],
)
def test_conformance(perdure, version, scenario):
    node_tools(perdure, oldest=(20, 6))
    client = shlex.join([sys.executable, str(HERE / "mcp_conformance_client.py"), str(perdure.binary)])
    suite = [*PRELOADED_NODE, str(NODE_BIN / "conformance"), "client", "--command", client]
    suite += ["--scenario", scenario, "--spec-version", version, "--timeout", "120000", "-o", "results"]
    Process(suite, perdure.folder, perdure.env).finish(0)
    (checks,) = perdure.folder.glob("results/**/checks.json")
    verdicts = {check["status"] for check in json.loads(checks.read_text())}
    assert verdicts - {"INFO", "SKIPPED"} == {"SUCCESS"}
    assert perdure.status()["state"] == "success"
    if scenario == "http-invalid-tool-headers":
        assert json.loads((perdure.folder / "offered.json").read_text()) == ["valid_tool"]
