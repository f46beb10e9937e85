"""A later attempt takes what was recorded, and goes live at the first difference."""

import random

import pytest
from dags import REFUND, add_specialist, agent_dag, refund_dag
from replies import Reply, asks, provider_error, says


def lookups(count):
    return [asks(("lookup_order", {"order": str(number)})) for number in range(count)]


@pytest.mark.parametrize("automatic", [True, False], ids=["by retries", "by the command"])
def test_after_a_failure_at_turn_5_of_8_the_retry_makes_no_call_for_turns_1_to_4(perdure, server, automatic):
    dag = agent_dag(server, {"lookup_order": {"effect": "read"}}, retries=int(automatic))
    model = server.model()
    model.script(*lookups(7), says("Done."))
    model.at_turn(5, provider_error(500))

    status = perdure.run(dag, code=0 if automatic else 1)
    if not automatic:
        status = perdure.json("retry", "r1")

    assert model.turns == [1, 2, 3, 4, 5, 5, 6, 7, 8]
    assert model.requests[4].json == model.requests[5].json
    assert server.tool("lookup_order").count == 7
    settle = status.task("settle")
    assert (settle["attempts"], settle["output"]) == (2, "Done.")
    assert (settle["usage"]["input_tokens"], settle["usage"]["output_tokens"]) == (80, 24)
    assert [status for _, status in perdure.steps("settle")] == ["replayed"] * 8 + ["live"] * 8


def fail_after_the_refund(perdure, server):
    dag = refund_dag(server)
    server.model().at_turn(3, provider_error(500))
    perdure.run(dag, code=1)
    return dag


EDITS = {
    "prompt": lambda dag: dag["tasks"]["settle"].update(prompt="Please refund order 17."),
    "instructions": lambda dag: dag["agents"]["support"].update(instructions="Be brief."),
    "model": lambda dag: dag["models"]["main"].update(name="larger"),
    "settings": lambda dag: dag["models"]["main"].update(settings={"temperature": 0}),
    "tools": lambda dag: dag["tools"]["lookup_order"].update(description="Finds an order."),
}


@pytest.mark.parametrize("part", EDITS)
def test_after_an_edit_the_journal_says_what_diverged_and_the_refund_is_not_repeated(perdure, server, part):
    dag = fail_after_the_refund(perdure, server)

    EDITS[part](dag)
    assert perdure.clear(dag, "settle").task("settle")["output"] == "Refunded."

    model = server.model()
    assert model.turns == [1, 2, 3, 1, 2, 3]
    assert server.tool("issue_refund").count == 1
    assert model.requests[5].results == model.requests[2].results
    [divergence] = perdure.journal("settle")["supersessions"]
    assert (divergence["cause"], divergence["step"], divergence["changed"]) == ("diverged", 1, [part])
    assert f"step 1 diverged: the {part} changed" in perdure("journal", "r1", "settle").out
    assert ("issue_refund", "reused") in perdure.steps("settle")


def test_editing_the_prompt_of_a_task_that_succeeded_does_not_repeat_its_refund(perdure, server):
    dag = refund_dag(server)
    perdure.run(dag)

    EDITS["prompt"](dag)
    perdure.clear(dag, "settle")

    assert server.model().turns == [1, 2, 3, 1, 2, 3]
    assert server.model().requests[3].json["messages"][-1]["content"] == "Please refund order 17."
    assert server.tool("issue_refund").count == 1
    assert ["prompt"] in [each["changed"] for each in perdure.journal("settle")["supersessions"]]
    assert "the prompt changed" in perdure("journal", "r1", "settle").out


def test_gates_limits_timeouts_credentials_and_urls_are_no_difference(perdure, server):
    dag = fail_after_the_refund(perdure, server)
    moved = server.model("moved")
    moved.script(*[says("Refunded.")] * 3)

    dag["models"]["main"] |= {"base_url": moved.url, "api_key_env": "KEY", "timeout": "3m"}
    dag["tools"]["issue_refund"] |= {"approval": "always", "timeout": "2m", "http": server.tool("new").url}
    dag["tasks"]["settle"] |= {"limits": {"turns": 9}, "timeout": "1h"}
    perdure.clear(dag, env={"KEY": "a-new-api-key"})

    assert (moved.turns, server.tool("issue_refund").count, server.tool("new").count) == ([3], 1, 0)
    assert perdure.journal("settle")["supersessions"] == []


def test_an_inner_agent_replays_step_by_step(perdure, server):
    dag = agent_dag(server, {"issue_refund": {}}, retries=1)
    add_specialist(server, dag, "issue_refund")
    server.model().script(asks(("specialist", {"input": "Refund it."})), says("Done."))
    server.model("inner").script(asks(REFUND), says("Refunded."))
    server.model("inner").at_turn(2, provider_error(503))

    assert perdure.run(dag).task("settle")["attempts"] == 2
    assert (server.model().turns, server.model("inner").turns) == ([1, 2], [1, 2, 2])
    assert server.tool("issue_refund").count == 1


def test_storage_is_linear_over_200_turns_with_5_kb_results(perdure, server):
    noise = random.Random(12)
    server.tool("lookup_order").always(lambda _: Reply(noise.randbytes(2500).hex()))
    dag = agent_dag(server, {"lookup_order": {"effect": "read"}}, limits={"turns": 201})

    def stored_bytes(turns):
        server.model().script(*lookups(turns), says("Done."))
        perdure.run(dag, "--data", f"data{turns}")
        assert [len(result) for result in server.requests[-1].results] == [5000] * turns
        server.requests.clear()
        return sum(file.stat().st_size for file in (perdure.folder / f"data{turns}").rglob("*"))

    empty, half, full = stored_bytes(0), stored_bytes(100), stored_bytes(200)

    assert full - empty < 2.2 * (half - empty)
    assert 200 * 2500 < full - empty < 2 * 200 * 5000
