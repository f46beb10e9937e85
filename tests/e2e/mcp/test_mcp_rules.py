"""MCP tools follow the rules of any other tool."""

import pytest
from mcp_peers import mcp_dag, offered, received, shop, told
from processes import is_alive


def arguments_received(perdure):
    return [call["params"]["arguments"] for call in received(perdure, "tools/call")]


def test_a_tool_list_that_changes_during_a_pause_changes_nothing(perdure, server):
    mcp = shop(tools={"buy": {"approval": "always"}, "*": {}})
    status = perdure.run(
        mcp_dag(server, mcp, ("look", {}), ("buy", {"item": 1}), on_interrupt="wait"), code=3
    )
    assert not any(is_alive(pid) for pid in perdure.children("servers", 1))
    perdure.write("sell buy", "stock")
    assert perdure.json("approve", status.interrupt["id"])["state"] == "success"
    assert offered(server) == offered(server, 0) == ["buy", "look", "set"]
    assert server.model().turns == [1, 2, 3]
    assert len(received(perdure, "tools/list")) == 1
    assert arguments_received(perdure) == [{}, {"item": 1}]


def test_clashing_names_get_their_servers_before_them(perdure, server):
    dag = mcp_dag(server, shop(tools=["buy", "look"]), ("shop_buy", {"at": 1}), ("mall_buy", {"at": 2}))
    dag["tools"]["mall"] = {"mcp": shop("stateless", tools=["buy"])}
    dag["agents"]["clerk"]["tools"].append("mall")
    perdure.run(dag)
    assert offered(server) == ["shop_buy", "look", "mall_buy"]
    first, second = received(perdure, "tools/call")
    assert first["params"]["name"] == second["params"]["name"] == "buy"
    assert [len(call["params"]["_meta"]) for call in (first, second)] == [1, 5]  # The second is stateless.
    assert second["params"]["_meta"]["io.modelcontextprotocol/logLevel"] == "info"


@pytest.mark.parametrize("tool", ["look", "set"])
def test_hints_count_only_if_trusted(perdure, server, tool):
    status = perdure.run(mcp_dag(server, shop(), (tool, {"then": "die"})), code=1)
    assert status.interrupt["kind"] == "outcome_unknown"
    assert len(received(perdure, "tools/call")) == 1

    trusted = perdure.run(
        mcp_dag(server, shop(trust_hints=True), (tool, {"then": "die"})), run="r2", code=None
    )
    assert trusted["interrupts"] == []
    if tool == "set":
        resent = received(perdure, "tools/call")[1:]
        assert len({call["pid"] for call in resent}) == len(resent) == 3
        assert len({call["params"]["_meta"]["perdure/idempotencyKey"] for call in resent}) == 1


def test_a_key_acts_once_across_runs(perdure, server):
    mcp = shop(tools={"buy": {"key": "{{ args.item }}"}})
    for run in ("r1", "r2"):
        perdure.run(mcp_dag(server, mcp, ("buy", {"item": 1})), run=run)
        assert told(server) == ['buy {"item": 1}']
    other = mcp_dag(server, mcp, ("buy", {"item": 1, "count": 2}), on_interrupt="wait")
    assert perdure.run(other, run="r3", code=3).interrupt["earlier_call"]
    assert arguments_received(perdure) == [{"item": 1}]


def test_an_approval_may_edit_the_arguments(perdure, server):
    mcp = shop(tools={"buy": {"approval": "args.count > 5"}})
    dag = mcp_dag(server, mcp, ("buy", {"count": 2}), ("buy", {"count": 850}), on_interrupt="wait")
    perdure("approve", perdure.run(dag, code=3).interrupt["id"], "--args", '{"count": 85}')
    assert arguments_received(perdure) == [{"count": 2}, {"count": 85}]
    assert "edited the arguments" in told(server)[1]
