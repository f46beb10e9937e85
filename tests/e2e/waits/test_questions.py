"""A task or a model asks a person, and a tool can need several people's approval."""

import json

from api import Api
from dags import REFUND, agent_dag, refund_dag
from postgres import on_both_stores
from replies import asks, says
from waits import follow, idle, save, with_and_without_a_daemon

pytestmark = on_both_stores

PLAN = {"question": "Which plan?", "schema": {"enum": ["basic", "pro"]}}


@with_and_without_a_daemon
def test_an_answer_must_fit_the_schema_and_is_the_output(perdure, served):
    save(perdure, served, job={"tasks": {"plan": {"ask": PLAN, "on_interrupt": "fail"}}})
    asked = follow(perdure, "job", code=3).interrupt
    assert (asked["kind"], asked["question"], asked["schema"]) == ("question", *PLAN.values())
    assert f"perdure answer {asked['id']} --value" in perdure("inbox").out
    assert "perdure answer" in perdure.refusal("approve", asked["id"])["message"]
    assert "does not fit" in perdure.refusal("answer", asked["id"], "--value", "gold", code=2)["message"]

    assert perdure.json("answer", asked["id"], "--value", "pro", "--wait").task("plan")["output"] == "pro"

    assert "already closed" in perdure.refusal("answer", asked["id"], "--value", "basic")["message"]
    assert perdure.json("clear", "r1", "--wait", code=3).interrupt["id"] != asked["id"]


def test_it_is_text_by_default_and_can_be_declined(perdure):
    save(perdure, False, job={"tasks": {"name": {"ask": "Your name?"}}})
    asked = follow(perdure, "job", code=3).interrupt["id"]
    perdure.refusal("answer", asked, "--value", "{}", code=2)

    declined = perdure.json("reject", asked, "--note", "private", code=1)

    assert declined.error("name")["type"] == "RejectedError"
    again = perdure.json("retry", "r1", code=3).interrupt["id"]
    assert perdure.json("answer", again, "--value", "Ada L.").task("name")["output"] == "Ada L."


def test_a_question_can_time_out(perdure):
    tasks = {
        "optional": {"ask": PLAN | {"timeout": "200ms", "on_timeout": "skip"}},
        "needed": {"ask": PLAN, "interrupt_timeout": "200ms"},
    }
    save(perdure, True, job={"tasks": tasks})
    perdure.json("trigger", "job", "--run-id", "r1", code=None)
    ended = perdure.ended()
    assert (ended.states["optional"], ended.error("needed")["type"]) == ("skipped", "InterruptTimeoutError")


def test_a_models_questions_are_open_together_and_its_effect_waits_for_them(perdure, server):
    dag = agent_dag(server, {"mail": {}})
    dag["tools"]["ask"] = {"parameters": {"type": "object"}, "ask": "{{ args.text }}"}
    dag["agents"]["support"]["tools"].append("ask")
    server.model().script(
        asks(("ask", {"text": "Who?"}), ("ask", {"text": "When?"}), ("mail", {})), says("Done.")
    )
    save(perdure, False, refunds=dag)
    who, when = follow(perdure, "refunds", code=3)["interrupts"]
    assert (who["question"], when["question"]) == ("Who?", "When?")

    assert perdure.json("answer", when["id"], "--value", "Now", code=3).interrupt["id"] == who["id"]
    assert server.tool("mail").count == 0
    perdure("answer", who["id"], "--value", "Ada")

    assert server.model().requests[-1].results[:2] == ['"Ada"', '"Now"']
    assert (server.model().turns, server.tool("mail").count) == ([1, 2], 1)


def test_two_approvals_need_two_of_the_tools_approvers_and_an_edit_voids_the_first(perdure, server):
    tool = {"approvers": ["ann", "bob", "cy"], "approvals": 2}
    api = Api(perdure, {"refunds": refund_dag(server, tool, on_interrupt="wait", approvers=["dee"])})
    ann, bob, cy, dee = (api.caller("approver", name) for name in ("ann", "bob", "cy", "dee"))
    perdure.trigger("refunds")
    asked = idle(perdure).interrupt["id"]
    smaller = REFUND[1] | {"amount": 85}

    assert "tool issue_refund" in dee.refusal(403, "approveInterrupt", asked)["message"]
    ann("approveInterrupt", asked)
    assert "already" in ann.refusal(409, "approveInterrupt", asked, by="bob")["message"]
    [edited] = bob("approveInterrupt", asked, arguments=smaller)["interrupts"]

    assert (edited["arguments"], edited["original_arguments"]) == (smaller, REFUND[1])
    assert [approval["caller"] for approval in edited["approvals"]] == ["bob"]
    assert "approvals: 1 of 2, bob" in perdure("inbox").out
    assert "bob has edited" in cy.refusal(409, "approveInterrupt", asked)["message"]
    assert server.tool("issue_refund").count == 0
    ann("approveInterrupt", asked)
    assert perdure.ended()["state"] == "success"
    assert server.tool("issue_refund").arguments == [smaller]


def test_a_tool_has_its_own_interrupt_timeout(perdure, server):
    tool = {"approval": "always", "interrupt_timeout": "200ms"}
    dag = refund_dag(server, tool, on_interrupt="wait", interrupt_timeout="3d", on_interrupt_timeout="reject")
    save(perdure, True, refunds=dag)
    perdure.trigger("refunds")
    assert perdure.ended()["state"] == "success"
    assert json.loads(server.model().requests[-1].results[-1])["note"] == "nobody answered within 200ms"
