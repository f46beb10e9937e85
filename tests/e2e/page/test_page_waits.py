"""The web page answers questions, counts approvals, and shows what a run waits for."""

from api import Api
from browser import button, go, link, shown_state, sign_in
from dags import refund_dag
from playwright.sync_api import expect

SCHEMAS = {
    "text": None,
    "plan": {"enum": ["basic", "pro"]},
    "sure": {"type": "boolean"},
    "seats": {"type": "integer", "maximum": 2**63},
    "where": {"type": "object", "required": ["city"]},
    "secret": None,
}


def test_each_kind_of_question_is_answered_or_declined(perdure, tabs):
    tasks = {name: {"ask": {"question": f"<b>{name}</b>?", "schema": each}} for name, each in SCHEMAS.items()}
    api = Api(perdure, {"asking": {"tasks": tasks}})
    ids = {each["task"]: each["id"] for each in api.local.finish("asking", "r1")["interrupts"]}
    page = tabs.blank()
    page.goto(f"{api.daemon.url}/#/inbox")
    sign_in(page, api.local("createToken", name="ana", roles=["trigger", "approver"])["token"])
    request = page.get_by_role("region", name="Request")

    def show(task):
        go(page, f"inbox/{ids[task]}")
        expect(request).to_contain_text(f"<b>{task}</b>?")

    def answer(told, typed=None):
        if typed is not None:
            request.get_by_role("textbox", name="Answer").fill(typed)
        button(request, "Answer").click()
        expect(request).to_contain_text(told)

    show("text")
    answer("Answered by ana", "17")
    for task, choice in (("plan", "pro"), ("sure", "No")):
        show(task)
        request.get_by_role("radio", name=choice).check()
        answer("Answered by ana")
    show("seats")
    answer("is not a number", "1,5")
    answer("Answered by ana", str(2**53 + 1))
    show("where")
    answer("does not fit the question's schema", "{}")
    answer("Answered by ana", '{"city": "Oslo"}')
    show("secret")
    button(request, "Decline").click()
    expect(request).to_contain_text("Declined by ana")

    status = api.local.ended("r1")
    assert [task["output"] for task in status["tasks"]] == [
        "17",
        "pro",
        False,
        2**53 + 1,
        {"city": "Oslo"},
        None,
    ]
    assert status.error("secret")["type"] == "RejectedError"


def test_a_child_with_two_approvers_is_followed_from_its_parent(perdure, server, tabs):
    tool = {"approval": "always", "approvers": ["ana", "bo"], "approvals": 2}
    parent = {
        "concurrency": {"key": "desk"},
        "output": "refund of {{ run.id }} done",
        "tasks": {"refund": {"dag": "refunds", "on_interrupt": "wait"}},
    }
    api = Api(perdure, {"parent": parent, "refunds": refund_dag(server, tool, on_interrupt="wait")})
    [child] = api.local.finish("parent", "r1").task("refund")["children"]
    asked = api.local.ended(child).interrupt
    api.local("startRun", dag="parent", run_id="r2")
    page = tabs.open(api, "runs/r2", role="approver", name="ana")

    link(page, "r1").click()  # It holds the key.
    link(page, child).click()
    link(page, "refund of r1").click()
    expect(page.locator(".facts")).to_contain_text("a run of refunds")
    api.local("cancelRun", "r2")
    go(page, f"inbox/{asked['id']}")
    approvals = page.get_by_role("region", name="Approvals")
    button(page, "Approve").click()
    expect(approvals).to_contain_text("1 of 2 approvalsApproved by ana")
    expect(button(page, "Approve")).to_be_disabled()
    edited = asked["arguments"] | {"amount": 1}
    api.caller("approver", "bo")("approveInterrupt", asked["id"], arguments=edited)
    expect(approvals).to_contain_text("1 of 2 approvalsApproved by bo")
    expect(approvals.get_by_role("table", name="Edits")).to_contain_text("amount")
    button(page, "Approve").click()
    expect(approvals).to_contain_text("2 of 2 approvals")

    go(page, "runs/r1")
    expect(shown_state(page)).to_have_text("success")
    link(page, "output").click()
    expect(page.get_by_text("refund of r1 done")).to_be_visible()
    assert server.tool("issue_refund").arguments == [edited]
