"""Under a low limit on open files, calls queue and the store keeps its share."""

import threading
from collections import Counter

import pytest
from api import Api
from dags import agent_dag
from mcp_peers import mcp_dag, shop
from replies import asks, says
from waiting import eventually

LIMIT = 512
# What that limit leaves room for at once.
REQUESTS, COMMANDS = 64, 8


@pytest.fixture(autouse=True)
def limited(perdure):
    perdure.launcher = ["prlimit", f"--nofile={LIMIT}"]


def test_more_calls_than_descriptors_are_each_sent_once(perdure, server):
    go = threading.Event()
    server.before_reply = lambda _: go.wait()
    server.model().script(asks(("pay", {})), says("Paid."))
    dag = agent_dag(server, {"pay": {}}, for_each=list(range(LIMIT + 20))) | {"max_active_tasks": 1000}
    api = Api(perdure, {"refunds": dag})
    api.local("startRun", dag="refunds", run_id="r1")
    try:
        eventually(lambda: server.model().count == REQUESTS, "the first requests")
        assert api.local("getRun", "r1")["state"] == "running"
    finally:
        go.set()

    assert api.local.ended("r1")["state"] == "success"
    assert Counter(Counter(server.tool("pay").keys).values()) == {1: LIMIT + 20}
    assert server.model().count == 2 * (LIMIT + 20)


def test_tasks_past_the_shares_stay_queued_so_their_timeouts_have_not_begun(perdure, server):
    go = threading.Event()
    server.before_reply = lambda _: go.wait()
    post = {"http": {"url": server.tool("pay").url, "method": "POST"}}
    wait = {"shell": "until [ -e go ]; do sleep 0.2; done"}
    tasks = {f"post{n}": post for n in range(REQUESTS + 3)} | {f"wait{n}": wait for n in range(COMMANDS + 2)}
    run = perdure.start_run({"tasks": tasks, "max_active_tasks": 1000})
    try:
        eventually(lambda: server.tool("pay").count == REQUESTS, "the first requests")
        assert Counter(perdure.status().states.values()) == {"running": REQUESTS + COMMANDS, "queued": 5}
    finally:
        go.set()
        perdure.write("", "go")

    assert run.finish().json["state"] == "success"


def test_tasks_with_two_mcp_servers_take_turns(perdure, server):
    dag = mcp_dag(server, shop(), for_each=list(range(5)))
    dag["tools"]["depot"] = {"mcp": shop()}
    dag["agents"]["clerk"]["tools"].append("depot")

    assert perdure.run(dag)["state"] == "success"
