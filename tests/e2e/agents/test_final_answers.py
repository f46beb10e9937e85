"""An agent succeeds only with a real answer, and is free to give one."""

import json

import pytest
from dags import LOOKUP, add_specialist, agent_dag
from provider_apis import APIS, model_at, provider, provider_dag
from replies import asks, completion, says

CALL = '<tool_call>\n{"name": "lookup_order", "arguments": {"order": "17"}}\n</tool_call>'
TOOLS = {"lookup_order": {"effect": "read"}}
NO_ANSWERS = [
    (says(""), "empty"),
    (says("<think>Hm.</think>"), "empty"),
    (completion({"content": None, "reasoning_content": "Hm."}, "stop"), "empty"),
    (says(CALL), "written as text"),
]


@pytest.mark.parametrize(("answer", "flaw"), NO_ANSWERS)
def test_it_is_corrected_twice_and_a_retry_asks_only_for_the_last_answer(perdure, server, answer, flaw):
    server.model().script(answer, answer, answer)

    error = perdure.run(agent_dag(server, TOOLS), code=1).error("settle")

    assert (error["type"], error["retryable"]) == ("InvalidOutputError", True) and flaw in error["message"]
    assert flaw in server.model().requests[1].json["messages"][-1]["content"]
    server.model().at_turn(3, says("Refunded."))
    perdure("retry", "r1")
    assert perdure.status().task("settle")["output"] == "Refunded."
    assert server.model().turns == [1, 2, 3, 3]


@pytest.mark.parametrize(
    ("answers", "turns"),
    [
        ([asks(LOOKUP), says("")], 2),
        ([says(""), asks(LOOKUP), says("")], 3),
        ([says(CALL), asks(LOOKUP), says("")], 3),
    ],
)
def test_a_task_without_output_may_end_in_silence_once_it_has_called_a_tool(perdure, server, answers, turns):
    server.model().script(*answers)

    perdure.run(agent_dag(server, TOOLS, output="none"))

    assert (server.model().count, server.tool("lookup_order").count) == (turns, 1)


def test_callers_and_guardrails_get_an_inner_answer_without_its_reasoning(perdure, server):
    dag = agent_dag(server, TOOLS, output="none")
    add_specialist(server, dag, "lookup_order")
    dag["agents"]["specialist"]["guardrails"] = [{"name": "quiet", "stage": "output", "match": "margin"}]
    server.model().script(asks(("specialist", {"input": "Look."})), says("Done."))
    server.model("inner").script(asks(LOOKUP), says(""), says("<think>Hide the margin.</think>\nShipped."))

    perdure.run(dag)

    assert server.model().requests[-1].results == ["Shipped."]


def test_a_typed_answer_that_fits_is_taken_even_if_it_looks_like_a_call(perdure, server):
    dag = agent_dag(server, TOOLS)
    dag["agents"]["support"]["output_schema"] = {"type": "object", "required": ["name"]}
    server.model().script(says(CALL), says(json.dumps({"name": "lookup_order", "arguments": "\ud83d"})))

    assert perdure.run(dag).task("settle")["output"] == {"name": "lookup_order", "arguments": "\ufffd"}
    assert "written as text" in server.model().requests[1].json["messages"][-1]["content"]


@pytest.mark.parametrize("api", APIS)
def test_a_tool_is_forced_in_the_first_turn_only(perdure, server, api):
    forced, free = ({"type": "any"}, {"type": "auto"}) if api == "anthropic" else ("required", "auto")
    endpoint = provider(server, api)

    perdure.run(provider_dag(server, model_at(endpoint, api, settings={"tool_choice": forced})))

    assert [request.json["tool_choice"] for request in endpoint.requests] == [forced, free, free]
