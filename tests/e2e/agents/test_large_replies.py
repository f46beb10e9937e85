"""Large replies are read and recorded beside the loop, with the result that a small one has."""

import json
import threading

import pytest
from dags import agent_dag
from mcp_http_shop import BUY, STREAM, Shop, events, response
from mcp_peers import mcp_dag, shop, told
from replies import Reply, asks, says

SECRET = {"TOKEN": "s3cret-value"}
FILLER = 'a "line" of café\n' * 40_000
SENT = FILLER + "s3cret-value"
MASKED = FILLER + "***[masked:TOKEN]"
USING = {"TOKEN": "{{ secrets.TOKEN }}"}


@pytest.fixture
def unending():
    """Makes the body of a stream that the server leaves open."""
    over = threading.Event()

    def body(text):
        yield text.encode()
        over.wait()

    yield body
    over.set()


def test_results_are_masked_and_the_chain_runs_through_them(perdure, server):
    perdure.write(SENT, "large")
    latin = {"Content-Type": "text/plain; charset=latin1"}
    server.tool("fetch").always(Reply(SENT.encode("latin1"), headers=latin))
    server.model().script(asks(("fetch", {}), ("show", {})), says("Done."))
    tools = {"fetch": {"effect": "read"}, "show": {"command": ["cat", "large"], "env": USING}}
    dag = agent_dag(server, tools)
    dag["tasks"] |= {f"copy{n}": {"command": ["cat", "large"]} for n in range(3)}
    dag["tasks"] |= {f"small{n}": {"shell": "true"} for n in range(20)}

    status = perdure.run(dag, env=SECRET)

    assert [result == MASKED for result in told(server)] == [True, True]
    assert {status.task(f"copy{n}")["output"] == MASKED for n in range(3)} == {True}
    perdure("verify", "r1")


def test_json_output_is_masked_before_it_is_parsed(perdure, server):
    perdure.write(json.dumps([SENT, 1]), "large")
    server.tool("fetch").always(Reply([SENT, 1]))
    works = {"show": {"command": ["cat", "large"], "env": USING}, "fetch": {"http": server.tool("fetch").url}}

    status = perdure.run(
        {"tasks": {name: work | {"output": "json"} for name, work in works.items()}}, env=SECRET
    )

    assert [task["output"] == [MASKED, 1] for task in status["tasks"]] == [True, True]


def test_a_streamed_answer_of_large_events_need_not_end_its_body(perdure, server, unending):
    deltas = [({"content": FILLER}, None), ({"content": SENT}, None), ({}, "stop")]
    chunks = [json.dumps({"choices": [{"delta": delta, "finish_reason": end}]}) for delta, end in deltas]
    stream = "".join(f"data: {data}\n\n" for data in [*chunks, "[DONE]"])
    server.model().script(Reply(unending(stream), headers=STREAM))

    status = perdure.run(agent_dag(server, {"unused": {"shell": "true", "env": USING}}), env=SECRET)

    assert (status.task("settle")["output"] == FILLER + MASKED) is True
    assert server.model().count == 1


def test_an_mcp_result_over_http_need_not_end_its_stream(perdure, server, unending):
    peer = Shop(server)
    result = {"content": [{"type": "text", "text": SENT}]}
    peer.calls = [lambda request: Reply(unending(events(response(request, result))), headers=STREAM)]

    perdure.run(mcp_dag(server, peer.mcp | {"headers": USING}, BUY), env=SECRET)

    assert [each == MASKED for each in told(server)] == [True]


def test_an_mcp_server_is_heard_again_after_a_large_line(perdure, server):
    large = ("buy", {"reply": {"content": [{"type": "text", "text": FILLER}]}})

    perdure.run(mcp_dag(server, shop(), large, ("buy", {"item": 2})))

    assert [each == FILLER for each in told(server)] == [True, False]
    assert told(server)[1] == 'buy {"item": 2}'
