"""What an agent sends to its model and its tools."""

import json
import threading
from urllib.parse import quote

import pytest
from dags import LOOKUP, REFUND, add_specialist, agent_dag, refund_dag
from replies import Reply, asks, says
from waiting import PATIENCE


def test_the_model_gets_the_instructions_prompt_tools_settings_and_key(perdure, server):
    dag = refund_dag(server)
    dag["models"]["main"] |= {"settings": {"temperature": 0.5}, "api_key_env": "KEY"}

    status = perdure.run(dag, env={"KEY": "key-of-the-test"})

    first = server.model().requests[0]
    assert first.headers["Authorization"] == "Bearer key-of-the-test"
    assert (first.json["model"], first.json["temperature"]) == ("main", 0.5)
    assert first.json["messages"] == [
        {"role": "system", "content": "Settle the ticket."},
        {"role": "user", "content": "Refund order 17."},
    ]
    offered = {tool["function"]["name"]: tool["function"]["parameters"] for tool in first.json["tools"]}
    assert list(offered) == ["lookup_order", "issue_refund"]
    assert offered["issue_refund"] == dag["tools"]["issue_refund"]["parameters"]
    used = {name: count for name, count in status.task("settle")["usage"].items() if count}
    assert used == {"model_calls": 3, "input_tokens": 30, "output_tokens": 9, "tool_calls": 2}


def test_a_command_tool_reads_its_arguments_on_standard_input(perdure, server):
    dag = agent_dag(server, {"lookup_order": {"command": ["cat"]}})
    server.model().script(asks(LOOKUP), says("Done."))

    perdure.run(dag)

    assert json.loads(server.model().requests[1].results[0]) == LOOKUP[1]


@pytest.mark.parametrize(
    ("call", "error", "hint"),
    [
        (
            ("issue_refund", {"order": "17", "amount": "ten"}),
            "invalid_arguments",
            "amount: expected a number",
        ),
        (("issue_refund", {"amount": 1}), "invalid_arguments", "order"),
        (("issue_refund", '{"order": "17", '), "invalid_arguments", "not valid JSON"),
        (("issue_refund", "[17]"), "invalid_arguments", "must be an object"),
        (("refund", REFUND[1]), "unknown_tool", "issue_refund"),
    ],
    ids=["wrong type", "missing", "malformed", "not an object", "no such tool"],
)
def test_a_bad_call_goes_back_to_the_model_which_corrects_it(perdure, server, call, error, hint):
    dag = refund_dag(server)
    server.model().script(asks(call), asks(REFUND), says("Refunded."))

    assert perdure.run(dag).task("settle")["attempts"] == 1

    told = json.loads(server.model().requests[1].results[0])
    assert told["error"] == error and hint in told["message"]
    assert server.tool("issue_refund").arguments == [REFUND[1]]


@pytest.mark.parametrize("keys", [{"effect": "read"}, {"parallel": True}], ids=["read", "parallel"])
def test_the_calls_of_one_answer_run_at_the_same_time(perdure, server, keys):
    dag = agent_dag(server, {"meet": keys})
    add_specialist(server, dag)
    everyone = threading.Barrier(4, timeout=PATIENCE)

    def meeting(reply):
        def meet(request):
            everyone.wait()
            return reply(request)

        return meet

    server.tool("meet").always(meeting(lambda request: Reply(request.json["as"])))
    server.model("inner").script(meeting(lambda request: says(request.json["messages"][-1]["content"])))
    calls = [("meet", {"as": "a"}), ("specialist", {"input": "b"}), ("specialist", {"input": "c"})]
    server.model().script(asks(*calls, ("meet", {"as": "d"})), says("Met."))

    perdure.run(dag)

    assert server.model().requests[1].results == ["a", "b", "c", "d"]


def test_a_models_text_stays_text_in_a_command_and_in_a_url(perdure, server):
    text = "a b/../c?d=1#e; `touch made` {{ secrets.X }}"
    tools = {
        "say": {"command": ["printf", "[%s]", "{{ args.text }}"]},
        "get": {"http": {"url": server.tool("get").url + "/{{ args.text }}", "method": "GET"}},
    }
    server.model().script(asks(("say", {"text": text}), ("get", {"text": text})), says("Done."))

    perdure.run(agent_dag(server, tools), env={"X": "must-not-leak"})

    assert server.model().requests[1].results[0] == f"[{text}]"
    assert server.tool("get").requests[0].path == "/get/" + quote(text, safe="")


def test_a_scripted_model_needs_no_server(perdure):
    answers = [{"calls": [{"tool": "note", "arguments": {"n": 1}}]}, "Noted."]
    dag = {
        "models": {"main": {"api": "scripted", "answers": answers}},
        "tools": {"note": {"shell": "cat >> ran", "parameters": {"type": "object"}}},
        "agents": {"clerk": {"model": "main", "tools": ["note"]}},
        "tasks": {"file": {"agent": "clerk", "prompt": "Take a note."}},
    }

    assert perdure.run(dag).task("file")["output"] == "Noted."
    assert perdure.lines("ran") == ['{"n":1}']
