"""MCP servers as child processes: both generations, and the ways in which they go wrong."""

import json

import pytest
from mcp_peers import mcp_dag, offered, received, shop, told
from processes import is_alive
from waiting import eventually

BUY = ("buy", {"item": 1})
BOUGHT = 'buy {"item": 1}'
GENERATIONS = pytest.mark.parametrize("generation", ["2025-11-25", "stateless"])
PARALLEL = {"parallel": True}


def none_alive(perdure):
    return not any(is_alive(pid) for pid in perdure.children("servers", 1))


@pytest.mark.parametrize(
    "quirk", ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05", "silent", "touchy", "slow"]
)
def test_an_old_server_gets_the_handshake(perdure, server, quirk):
    perdure.run(mcp_dag(server, shop(quirk), BUY))
    assert told(server) == [BOUGHT]
    methods = [message["method"] for message in received(perdure)]
    assert methods == [
        "server/discover",
        "initialize",
        "notifications/initialized",
        "tools/list",
        "tools/call",
    ]
    assert list(received(perdure, "tools/call")[0]["params"]["_meta"]) == ["perdure/idempotencyKey"]
    assert none_alive(perdure)


@pytest.mark.parametrize("quirks", [[], ["slow"], ["slow", "2026-07-28"]])
def test_a_stateless_server_gets_the_version_in_every_request(perdure, server, quirks):
    perdure.run(mcp_dag(server, shop("stateless", *quirks), BUY))
    assert told(server) == [BOUGHT]
    requests = [message for message in received(perdure) if message["method"] != "initialize"]
    assert [request["method"] for request in requests] == ["server/discover", "tools/list", "tools/call"]
    for request in requests:
        assert request["params"]["_meta"]["io.modelcontextprotocol/protocolVersion"] == "2026-07-28"
        assert request["params"]["_meta"]["io.modelcontextprotocol/clientCapabilities"] == {}


@pytest.mark.parametrize(
    ("mcp", "kind", "words"),
    [
        (shop("from_the_future"), "McpError", "2099-01-01"),
        (shop("from_the_future", "slow"), "McpError", "2099-01-01"),
        (shop("from_the_future", "slow", "deaf_to_handshakes"), "McpError", "2099-01-01"),
        (shop("1999-01-01"), "McpError", "1999-01-01"),
        (shop("circular"), "McpError", "never end"),
        (shop(tools=["bye"]), "ConfigurationError", 'no tool "bye"'),
        (shop(env={"TOKEN": "{{ secrets.UNSET }}"}), "MissingSecretError", "UNSET"),
        ({"command": ["no-such-server"]}, "ConfigurationError", "not found on the PATH"),
    ],
)
def test_what_a_retry_cannot_mend_is_permanent(perdure, server, mcp, kind, words):
    status = perdure.run(mcp_dag(server, mcp, retries=2), code=1)
    error = status.error("work")
    assert (error["type"], status.task("work")["attempts"], server.model().count) == (kind, 1, 0)
    assert 'MCP server "shop"' in error["message"] and words in error["message"]


def test_a_server_that_cannot_start_is_quoted_and_retried(perdure, server):
    status = perdure.run(
        mcp_dag(server, {"command": ["sh", "-c", "echo no licence >&2; exit 4"]}, retries=1), code=1
    )
    assert "exited with code 4 before it replied: no licence" in status.error("work")["message"]
    assert status.task("work")["attempts"] == 2


def test_the_timeout_covers_the_start(perdure, server):
    error = perdure.run(mcp_dag(server, shop("mute"), tool={"timeout": "500ms"}), code=1).error("work")
    assert error["type"] == "TimeoutError" and "not ready within 500ms" in error["message"]


def test_every_page_of_tools_is_offered(perdure, server):
    perdure.run(mcp_dag(server, shop("paged")))
    assert offered(server) == ["buy", "look", "set"]
    assert [each["params"].get("cursor") for each in received(perdure, "tools/list")] == [None, "", "x"]


def test_too_many_tools_are_refused(perdure, server):
    perdure.write(" ".join(f"t{number}" for number in range(4096)), "stock")
    perdure.run(mcp_dag(server, shop(tools=["t4095"])))
    perdure.write(" ".join(f"t{number}" for number in range(4097)), "stock")
    error = perdure.run(mcp_dag(server, shop(tools=["t4095"])), run="r2", code=1).error("work")
    assert "limit of 4096 tools" in error["message"]


def test_parallel_calls_share_a_server_and_get_their_own_replies(perdure, server):
    large = {"then": "hold", "padding": "p" * 300_000}
    perdure.run(
        mcp_dag(server, shop("2025-03-26"), [("buy", large), ("set", {"then": "batch"})], tool=PARALLEL)
    )
    assert told(server) == [f"buy {json.dumps(large)}", 'set {"then": "batch"}']
    assert len(perdure.lines("servers")) == 1


def test_chatter_is_logged_and_the_servers_requests_are_answered(perdure, server):
    perdure.run(mcp_dag(server, shop(), ("buy", {"then": "chatter"})))
    assert told(server) == ['buy {"then": "chatter"}']
    pong, refusal = [message for message in received(perdure) if "method" not in message]
    assert (pong["result"], refusal["error"]["code"]) == ({}, -32601)
    log = perdure("logs", "r1", "work").out
    assert "Listening..." in log and "info: busy" in log


def test_results_become_text(perdure, server):
    blocks = [
        {"type": "text", "text": "Here."},
        {"type": "audio", "data": "AAAAAA==", "mimeType": "audio/wav"},
        {"type": "resource", "resource": {"uri": "a:b", "blob": "AAAA"}},
        {"type": "resource", "resource": {"uri": "a:c", "text": "Inside."}},
        {"type": "resource_link", "uri": "a:d", "name": "D"},
        7,
    ]
    replies = [
        {"content": blocks},
        {"structuredContent": {"total": 3}},
        {"structuredContent": {"total": "3"}},
    ]
    perdure.run(
        mcp_dag(server, shop(), [("buy", {"reply": each}) for each in replies], tool={"on_error": "fail"})
    )
    mixed, structured, broken = told(server)
    assert mixed.splitlines() == [
        "Here.",
        "[audio left out: audio/wav, 4 bytes]",
        "[resource a:b left out: unknown type, 3 bytes]",
        "[resource a:c]",
        "Inside.",
        "[link to a:d; D]",
        '[content of type "" left out]',
    ]
    assert structured == '{"total":3}'
    assert broken.startswith('{"total":"3"}\n[the call succeeded, but') and "expected a number" in broken


def test_errors_are_told_to_the_model(perdure, server):
    sold_out = {"reply": {"content": [{"type": "text", "text": "Sold out."}], "isError": True}}
    perdure.run(mcp_dag(server, shop(), ("buy", sold_out), ("buy", {"then": "refuse"})))
    assert [json.loads(result)["error"] for result in told(server)] == ["tool_failed"] * 2
    assert "Sold out." in told(server)[0] and "error -32602: No such item" in told(server)[1]


@GENERATIONS
def test_a_write_that_meets_silence_is_cancelled_and_never_resent(perdure, server, generation):
    mcp = shop(generation, tools={"buy": {"timeout": "500ms"}})
    status = perdure.run(mcp_dag(server, mcp, ("buy", {"then": "hang"}), retries=2), code=1)
    assert status.error("work")["type"] == "ToolOutcomeUnknownError"
    assert none_alive(perdure)
    perdure("retry", "r1", code=None)
    (call,) = received(perdure, "tools/call")
    assert [each["params"]["requestId"] for each in received(perdure, "notifications/cancelled")] == [
        call["id"]
    ]
    assert perdure.json("resolve", status.interrupt["id"], "--ran", "--output", "ok")["state"] == "success"
    assert len(received(perdure, "tools/call")) == 1


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"then": "die"}, "exited with code 1 before it replied: out of stock"),
        ({"then": "garble"}, "cannot be read"),
        ({"then": "flood"}, "limit of 32 MiB"),
        ({"reply": None}, "cannot be read"),
        ({"reply": {"resultType": "task"}}, "not a tool's result"),
        ({"then": "ask", "for": "roots/list", "forever": True}, "no result after 8 rounds"),
    ],
)
def test_a_write_without_a_usable_reply_is_unknown(perdure, server, arguments, words):
    status = perdure.run(mcp_dag(server, shop("stateless"), ("buy", arguments), on_interrupt="wait"), code=3)
    assert status.interrupt["kind"] == "outcome_unknown" and words in status.interrupt["reason"]
    calls = received(perdure, "tools/call")
    assert len([call for call in calls if "requestState" not in call["params"]]) == 1


def test_a_slow_server_whose_first_replies_are_unreadable_is_not_waited_for(perdure, server):
    perdure.write('{"jsonrpc": "2.0", "id": 1, "result": {\n', "reply")
    after_both_requests = "read -r _; read -r _; cat reply reply; cat > /dev/null"
    dag = mcp_dag(server, {"command": ["sh", "-c", after_both_requests]}, tool={"timeout": "1h"})

    error = perdure.run(dag, code=1).error("work")

    assert error["type"] == "McpError" and "cannot be read" in error["message"]


def test_unreadable_lines_cost_parallel_calls_no_reply(perdure, server):
    perdure.run(
        mcp_dag(server, shop(), [("buy", {"then": "hold"}), ("buy", {"then": "stutter"})], tool=PARALLEL)
    )
    assert told(server) == ['buy {"then": "hold"}', 'buy {"then": "stutter"}']


def test_a_request_that_a_dying_server_never_read_goes_to_a_new_one(perdure, server):
    perdure.run(mcp_dag(server, shop(), ("set", {"then": "stop_reading"}), BUY))
    assert told(server)[1] == BOUGHT
    first, second = received(perdure, "tools/call")
    assert first["pid"] != second["pid"]


def test_that_request_is_not_left_in_the_pipe_for_a_survivor(perdure, server):
    perdure.run(mcp_dag(server, shop(), ("set", {"then": "leave_a_reader"}), BUY))
    assert told(server)[1] == BOUGHT
    assert eventually(lambda: perdure.lines("read"), "the survivor's count") == ["0"]


def test_requests_for_input_are_declined(perdure, server):
    turns = [
        ("buy", {"then": "ask", "for": each}) for each in ("elicitation/create", "sampling/createMessage")
    ]
    perdure.run(mcp_dag(server, shop("stateless"), *turns))
    first, second, _ = received(perdure, "tools/call")
    assert first["id"] != second["id"] and second["params"]["requestState"] == "s1"
    assert second["params"]["inputResponses"] == {"q": {"action": "decline"}}
    assert told(server)[0].startswith("buy ") and "Perdure does not offer" in told(server)[1]


def test_secrets_reach_the_server_and_nothing_else(perdure, server):
    perdure.env["KEY"] = "s3cret-value"
    dag = mcp_dag(
        server, shop(env={"TOKEN": "{{ secrets.KEY }}"}), ("buy", {"then": "leak"}), ("buy", {"then": "die"})
    )
    status = perdure.run(dag, code=1)
    assert told(server) == ["the token is ***[masked:KEY]"]
    assert "out of stock ***" in json.dumps(status) and "using ***" in perdure("logs", "r1", "work").out
    assert not any(b"s3cret-value" in path.read_bytes() for path in perdure.data.rglob("*") if path.is_file())


def test_a_server_that_will_not_leave_is_asked_and_then_killed(perdure, server):
    perdure.run(mcp_dag(server, shop("stubborn"), BUY))
    assert perdure.lines("signals") == ["TERM"] and none_alive(perdure)


def test_killing_the_engine_leaves_no_server_and_no_second_write(perdure, server):
    engine = perdure.start_run(mcp_dag(server, shop("stubborn"), BUY, ("buy", {"then": "hang"})))
    eventually(lambda: len(perdure.lines("received")) == 6, "the second write")
    engine.kill()
    eventually(lambda: none_alive(perdure), "the server to go")
    assert perdure.json("resume", "r1", code=1).interrupt["kind"] == "outcome_unknown"
    assert len(received(perdure, "tools/call")) == 2


def test_cancelling_a_run_ends_a_server_that_is_still_starting(perdure, server):
    engine = perdure.start_run(mcp_dag(server, shop("mute")))
    perdure.children("servers", 1)
    perdure("cancel", "r1")
    assert engine.finish(1).json["state"] == "cancelled" and none_alive(perdure)
