"""Live progress on a terminal, plain lines elsewhere, and no control for other people's text."""

import re

import pytest
from dags import agent_dag, refund_dag
from replies import Reply, asks, says

COLOUR = re.compile(r"\x1b\[[0-9;]*m")


def test_a_terminal_shows_what_is_running_while_it_runs(perdure, server):
    hold = server.tool("issue_refund").hold_next()
    run = perdure.start("run", perdure.write(refund_dag(server)), terminal=True)

    run.wait_for("issue_refund (support) started")
    run.wait_for("1 running")
    hold.release()

    shown = run.finish().out
    assert COLOUR.search(shown) and "Refunded." in shown
    assert shown.count("\x1b[?7l") == shown.count("\x1b[?7h"), "line wrapping is left off"


def test_a_pipe_gets_plain_lines_as_things_happen(perdure, server):
    hold = server.tool("issue_refund").hold_next()
    run = perdure.start("run", perdure.write(refund_dag(server)))

    run.wait_for("asks for issue_refund")
    hold.release()

    result = run.finish()
    assert not set("\x1b\r") & set(result.out + result.err)
    assert re.search(r"^\d\d:\d\d:\d\d settle +success$", result.err, re.MULTILINE)
    assert "Refunded." in result.out


@pytest.mark.parametrize(
    ("env", "forbidden"), [({"NO_COLOR": "1"}, COLOUR), ({"TERM": "dumb"}, "\x1b")], ids=["NO_COLOR", "dumb"]
)
def test_a_terminal_can_ask_for_less(perdure, server, env, forbidden):
    file = perdure.write(refund_dag(server, {"approval": "always"}))

    for words in (["run", file, "--run-id", "r1"], ["journal", "r1", "settle"], ["runs"], ["status", "r9"]):
        shown = perdure(*words, env=env, terminal=True, code=None).out
        assert shown and not re.search(forbidden, shown)


def test_escape_sequences_from_a_model_or_a_tool_never_reach_the_terminal(perdure, server):
    hostile = "mark\x1b]0;title\x07\x1b[2J\x9b2J\x08\x7f\nand more"
    dag = agent_dag(server, {"fetch": {}, "gated": {"approval": "always"}})
    dag["tasks"]["second"] = dag["tasks"]["settle"] | {"depends_on": "settle"}
    dag["tasks"]["echo"] = {
        "depends_on": "settle",
        "shell": "tee /dev/stderr",
        "stdin": "{{ tasks.settle.output }}",
    }
    server.tool("fetch").always(Reply(hostile, 400))
    server.model().script(asks(("fetch", {hostile: hostile}), (hostile, {})), says(hostile))
    server.model().at_turn(2, says(hostile), asks(("gated", {"text": hostile})))

    commands = [["run", perdure.write(dag), "--run-id", "r1"], ["status", "r1"], ["inbox"]]
    commands += [["journal", "r1", "settle"], ["logs", "r1", "settle"], ["logs", "r1", "echo"]]
    for words in [*commands, ["status", "r1", "--json"]]:
        shown = perdure(*words, terminal=True, code=None).out
        assert "mark" in shown, words
        assert not re.search(r"\x1b\]|\x1b\[2J|[\x07\x08\x9b]", shown), words
    assert perdure.status().task("settle")["output"] == hostile
