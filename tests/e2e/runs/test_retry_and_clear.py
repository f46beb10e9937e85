"""Which tasks `retry` and `clear` take, with which definition, and what becomes of their effects."""

import pytest
from dags import LOOKUP, REFUND, agent_dag, noting, refund_dag
from postgres import on_both_stores
from replies import Reply, asks, provider_error, says

pytestmark = on_both_stores

SMALLER_REFUND = ("issue_refund", {"order": "17", "amount": 400})


def chain(middle="true"):
    return {
        "tasks": {
            "a": noting("a"),
            "b": noting("b", middle, depends_on="a"),
            "c": noting("c", depends_on="b", trigger_rule="all_done"),
            "apart": noting("apart"),
        }
    }


def ran_again(perdure, *command, **how):
    before = len(perdure.lines("ran"))
    perdure.json(*command, **how)
    return sorted(perdure.lines("ran")[before:])


def test_a_task_skipped_by_its_condition_runs_once_the_retry_succeeds(perdure):
    ship = noting(
        "ship", depends_on="charge", trigger_rule="all_done", when="tasks.charge.state == 'success'"
    )
    dag = {"tasks": {"charge": {"shell": "test -e funds"}, "ship": ship}}
    assert perdure.run(dag, code=1).states == {"charge": "failed", "ship": "skipped"}

    perdure.write("", "funds")

    assert perdure.json("retry", "r1").states == {"charge": "success", "ship": "success"}
    assert perdure.lines("ran") == ["ship"]


def test_retry_keeps_the_definition_and_warns_while_clear_takes_the_file(perdure):
    perdure.run({"tasks": {"work": noting("old", "false")}}, code=1)
    assert "warning" not in perdure("retry", "r1", code=1).err
    edited = {"tasks": {"work": noting("new")}}
    perdure.write(edited)

    result = perdure("retry", "r1", "--json", code=1)

    assert "warning" in result.err and "perdure clear" in result.err
    assert len(result.json["warnings"]) == 1
    perdure.clear(edited)
    assert perdure.lines("ran") == ["old", "old", "old", "new"]


@pytest.mark.parametrize("fate", ["deleted", "broken"])
def test_without_a_usable_file_clear_is_refused_and_retry_works(perdure, fate):
    perdure.run(chain("test -e mended"), code=1)
    before = perdure.status()
    perdure.write("", "mended")
    perdure.write('{"tasks": ')
    if fate == "deleted":
        (perdure.folder / "dag.json").unlink()

    assert "dag.json" in perdure.refusal("clear", "r1", code=2)["message"]
    assert perdure.status() == before
    assert ran_again(perdure, "retry", "r1") == ["b"]


def test_a_retried_task_keeps_its_rendered_inputs_until_it_is_cleared(perdure):
    use = {
        "depends_on": "count",
        "shell": "cat >> seen; echo >> seen; false",
        "stdin": "{{ tasks.count.output }}",
    }
    perdure.run({"tasks": {"count": noting("count", "wc -l < ran"), "use": use}}, code=1)
    perdure.json("clear", "r1", "count", code=1)

    perdure.json("retry", "r1", "use", code=1)
    perdure.json("clear", "r1", "use", code=1)

    assert perdure.lines("seen") == ["1", "1", "2"]


def test_retry_takes_only_what_failed(perdure):
    perdure.run(chain())

    for target in (["r1"], ["r1", "b"]):
        refusal = perdure.refusal("retry", *target)
        assert refusal["type"] == "NoMatchingTaskError" and "perdure clear" in refusal["message"]
    assert len(perdure.lines("ran")) == 4


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("retry r1", "b"),
        ("retry r1 b --downstream", "b c"),
        ("clear r1", "a apart b c"),
        ("clear r1 b", "b"),
        ("clear r1 b --downstream", "b c"),
        ("clear r1 b --upstream", "a b"),
        ("clear r1 b --upstream --downstream", "a b c"),
        ("clear r1 --only-failed", "b"),
        ("clear r1 a --downstream --only-failed", "b"),
    ],
)
def test_the_flags_choose_the_tasks(perdure, command, expected):
    perdure.run(chain("test -e mended"), code=1)
    perdure.write("", "mended")

    assert ran_again(perdure, *command.split()) == expected.split()


def test_from_step_replays_the_steps_before_it(perdure, server):
    dag = refund_dag(server)
    perdure.run(dag)

    for step in ("0", "6", "x"):
        assert perdure.refusal("clear", "r1", "settle", "--from-step", step, code=2)["type"] == "UsageError"
    perdure.clear(dag, "settle", "--from-step", "3")

    assert server.model().turns == [1, 2, 3, 2, 3]
    assert (server.tool("lookup_order").count, server.tool("issue_refund").count) == (1, 1)
    statuses = [status for _, status in perdure.steps("settle")]
    assert statuses == ["replayed"] * 2 + ["superseded"] * 3 + ["live", "reused", "live"]


def test_a_left_over_call_is_reused_once_whatever_the_order_of_its_keys(perdure, server):
    dag = refund_dag(server, {"repeat": "allow"})
    server.tool("issue_refund").next(Reply("first"), Reply("second"))
    perdure.run(dag)
    respelt = ("issue_refund", '{"amount": 850.0, "order": "17"}')
    server.model().script(asks(respelt), asks(REFUND), says("Refunded twice."))

    perdure.clear(dag)

    assert server.model().requests[-1].results == ["first", "second"]
    assert server.tool("issue_refund").count == 2


def test_other_arguments_than_the_left_over_calls_need_approval(perdure, server):
    dag = refund_dag(server, retries=3)
    server.tool("issue_refund").next(Reply("re_81"))
    perdure.run(dag)
    server.model().script(asks(LOOKUP), asks(SMALLER_REFUND), says("Refunded."))

    status = perdure.clear(dag, code=1)

    assert status.error("settle")["type"] == "UnsupportedToolDeferralError"
    assert status.task("settle")["output"] is None
    assert (status.interrupt["kind"], status.interrupt["arguments"]) == ("approval", SMALLER_REFUND[1])
    earlier = {"step": 4, "tool": "issue_refund", "arguments": REFUND[1], "result": "re_81"}
    assert status.interrupt["earlier_call"] == earlier | {"run_id": "r1", "task": "settle"}
    assert server.tool("issue_refund").count == 1

    assert "perdure retry r1 settle --repeat-effects=issue_refund" in status.error("settle")["message"]
    perdure.json("retry", "r1", "settle", "--repeat-effects=issue_refund")
    assert server.tool("issue_refund").arguments == [REFUND[1], SMALLER_REFUND[1]]


def test_an_error_result_is_never_reused(perdure, server):
    dag = refund_dag(server)
    server.tool("issue_refund").next(Reply("declined", 422), Reply("re_81"))
    perdure.run(dag)

    perdure.clear(dag)

    assert server.model().requests[-1].results[-1] == "re_81"


@pytest.mark.parametrize(
    ("flags", "counts"),
    [
        ([], (1, 1)),
        (["--repeat-effects=send_email"], (1, 2)),
        (["--repeat-effects=send_email,issue_refund"], (2, 2)),
        (["--repeat-effects"], (2, 2)),
    ],
)
def test_repeat_effects_lets_the_named_tools_act_again(perdure, server, flags, counts):
    dag = agent_dag(server, {"issue_refund": {}, "send_email": {}})
    server.model().script(asks(REFUND, ("send_email", {})), says("Done."))
    perdure.run(dag)

    perdure.clear(dag, *flags, "settle")

    assert (server.tool("issue_refund").count, server.tool("send_email").count) == counts
    assert len(set(server.tool("send_email").keys)) == counts[1]


def test_a_slip_in_repeat_effects_repeats_nothing(perdure, server):
    perdure.run(refund_dag(server))

    assert "issue_refund" in perdure.refusal("clear", "r1", "--repeat-effects=issue_refnd", code=2)["message"]
    assert perdure.refusal("clear", "r1", "--repeat-effects=", code=2)["type"] == "UsageError"
    assert len(server.requests) == 5


def test_clearing_a_once_task_reuses_its_output(perdure):
    perdure.run({"tasks": {"pay": noting("pay", "wc -l < ran", effect="once")}})

    assert perdure.json("clear", "r1").task("pay")["output"] == "1"
    assert perdure.json("clear", "r1", "--repeat-effects").task("pay")["output"] == "2"


def test_a_dry_run_tells_what_is_at_stake_and_changes_nothing(perdure, server):
    dag = refund_dag(server)
    dag["tasks"]["report"] = noting("report", depends_on="settle")
    server.model().at_turn(3, provider_error(500))
    perdure.run(dag, code=1)

    def everything():
        return perdure.status(), perdure.journal("settle"), perdure.json("logs", "r1", "settle")

    before = everything()
    dag["tasks"]["settle"]["prompt"] = "Please refund order 17."
    perdure.write(dag)
    for command, replayed, fate in (
        (["retry"], [1, 2, 3, 4], "replays"),
        (["clear"], [], "left_over"),
        (["clear", "--repeat-effects"], [], "may_repeat"),
    ):
        forecast = perdure.json(*command, "r1", "settle", "--dry-run")
        [task] = forecast["tasks"]
        assert (task["replayed"], forecast["recomputed"]) == (replayed, ["report"])
        assert [(effect["tool"], effect["fate"]) for effect in task["effects"]] == [("issue_refund", fate)]

    assert "the prompt changed" in perdure("clear", "r1", "settle", "--dry-run").out
    assert everything() == before
    assert len(server.requests) == 5


@pytest.mark.parametrize(
    ("answer", "code", "runs"), [("y\n", 0, 2), ("n\n", 1, 1), ("\n", 1, 1), ("\x04", 1, 1)]
)
def test_on_a_terminal_clear_asks_first(perdure, answer, code, runs):
    perdure.run({"tasks": {"work": noting("work")}})

    clear = perdure.start("clear", "r1", terminal=True)
    clear.wait_for("Clear? [y/N]")
    assert perdure.status().task("work")["attempts"] == 1
    clear.type(answer)

    assert "work (now " in clear.finish(code).out
    assert len(perdure.lines("ran")) == runs


def test_yes_skips_the_question(perdure):
    perdure.run({"tasks": {"work": noting("work")}})

    assert "Clear?" not in perdure("clear", "r1", "--yes", terminal=True).out
    assert len(perdure.lines("ran")) == 2


def test_clear_adds_and_drops_tasks_as_the_file_has(perdure):
    dag = chain()
    perdure.run(dag)
    del dag["tasks"]["apart"]
    dag["tasks"]["new"] = noting("new", depends_on="c")
    perdure.write(dag)

    assert ran_again(perdure, "clear", "r1", "a") == ["a"]
    assert "no longer in" in perdure.refusal("clear", "r1", "apart")["message"]
    forecast = perdure.json("clear", "r1", "--dry-run")
    assert (forecast["added"], forecast["removed"]) == (["new"], ["apart"])
    assert ran_again(perdure, "clear", "r1") == ["a", "b", "c", "new"]
    assert (perdure.status().states["apart"], perdure.status()["state"]) == ("skipped", "success")
    assert perdure.journal("apart")["steps"]


def test_renaming_a_task_or_a_tool_does_not_repeat_its_refund(perdure, server):
    dag = refund_dag(server)
    perdure.run(dag)

    perdure.write(dag | {"tasks": {"renamed": dag["tasks"]["settle"]}})
    assert "renamed" in perdure.refusal("clear", "r1")["message"]

    dag["tools"]["refund"] = dag["tools"].pop("issue_refund")
    dag["agents"]["support"]["tools"] = ["refund"]
    server.model().script(asks(("refund", REFUND[1])), says("Refunded."))
    perdure.clear(dag)
    assert server.tool("issue_refund").count == 1
