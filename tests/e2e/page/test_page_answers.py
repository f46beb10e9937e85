"""The web page keeps what an approver has typed, and says truly what became of their answer."""

import pytest
from api import Api
from browser import DESKTOP, PHONE, button, go, link, step
from dags import agent_dag, refund_dag
from playwright.sync_api import expect
from replies import HANG_UP, asks, says


def waiting_run(perdure, server, refund=None):
    dag = refund_dag(server, {"approval": "always"} if refund is None else refund, on_interrupt="wait")
    api = Api(perdure, {"refunds": dag})
    api.local.finish("refunds", "r1")
    return api


def request(page):
    return page.get_by_role("region", name="Request")


def held_on_its_way(page, verb, name):
    """Presses the button. The answer reaches the daemon only when the route that this returns is continued."""
    held = []
    page.route(f"**/{verb}", lambda route: held.append(route), times=1)
    button(page, name).click()
    while not held:
        expect(button(page, name)).to_be_disabled()
    return held[0]


@pytest.mark.parametrize("device", [DESKTOP, PHONE], ids=["desktop", "phone"])
def test_the_loser_of_a_race_is_told_whose_answer_counts(perdure, server, tabs, device):
    api = waiting_run(perdure, server)
    page = tabs.open(api, "inbox/r1-i1", name="ana", device=device)

    rejection = held_on_its_way(page, "reject", "Reject")
    api.caller("approver", "bob")("approveInterrupt", "r1-i1")
    with page.expect_response("**/reject") as reply:
        rejection.continue_()

    assert reply.value.status == 409
    told = page.get_by_role("alert").filter(has_text="Your rejection was not recorded")
    expect(told).to_contain_text("Approved by bob")
    expect(told).to_be_in_viewport(ratio=1)
    expect(request(page).locator(".notice[data-state=success]")).to_have_count(0)
    link(page, "Watch the run").click()
    page.go_back()
    expect(told).to_be_visible()
    page.reload()
    expect(told).to_be_visible()


def test_a_loser_who_has_moved_on_is_told_wherever_they_are(perdure, server, tabs):
    server.tool("issue_refund").next(HANG_UP)
    api = waiting_run(perdure, server, {})
    page = tabs.open(api, "inbox/r1-i1", name="ana")
    page.get_by_role("radio", name="It did not run").check()

    resolution = held_on_its_way(page, "resolve", "Resolve")
    link(page, "Runs").click()
    api.caller("approver", "bob")("resolveInterrupt", "r1-i1", outcome="ran")
    resolution.continue_()

    expect(page.get_by_role("alert")).to_contain_text("“It did not run” for r1-i1 was not recorded")
    link(page, "Open r1-i1").click()
    expect(request(page).get_by_role("alert")).to_contain_text("Confirmed to have run by bob")
    link(page, "Runs").click()
    expect(page.get_by_role("alert")).to_have_count(0)
    assert (perdure.ended()["state"], server.tool("issue_refund").count) == ("success", 1)


def test_an_edit_that_lost_to_its_authors_own_approval_was_not_recorded(perdure, server, tabs):
    api = waiting_run(perdure, server)
    ana = api.caller("approver", "ana")
    page = tabs.open(api, "inbox/r1-i1")
    page.evaluate("token => localStorage['perdure.token'] = token", ana.token)
    page.reload()
    button(page, "Edit arguments").click()
    page.get_by_label("amount").fill("85")

    approval = held_on_its_way(page, "approve", "Approve with edits")
    ana("approveInterrupt", "r1-i1")
    approval.continue_()

    expect(request(page)).to_contain_text("Your approval was not recorded")
    expect(request(page).get_by_text("850", exact=True)).to_be_visible()


def test_an_answer_whose_reply_was_lost_is_shown_as_recorded(perdure, server, tabs):
    page = tabs.open(waiting_run(perdure, server), "inbox/r1-i1", name="ana")
    page.route("**/approve", lambda route: (route.fetch(), route.abort()))
    page.get_by_label("Note").fill("fine")

    with page.expect_event("requestfailed", lambda each: each.url.endswith("/approve")):
        button(page, "Approve").click()

    expect(request(page).locator(".notice[data-state=success]")).to_contain_text("Approved by ana")
    expect(page.get_by_role("alert")).to_have_count(0)


@pytest.mark.parametrize("device", [DESKTOP, PHONE], ids=["desktop", "phone"])
def test_an_edit_stands_beside_what_was_asked_however_long_the_rest_is(perdure, server, tabs, device):
    asked = {"letter": "Dear customer. " * 300, "lines": [{"amount": 850, "sku": "7"}], "fee": 5}
    server.model().script(asks(("send", asked)), says("Sent."))
    api = Api(perdure, {"refunds": agent_dag(server, {"send": {"approval": "always"}}, on_interrupt="wait")})
    api.local.finish("refunds", "r1")
    page = tabs.open(api, "inbox/r1-i1", device=device)
    edits = [["lines[0].amount", "850", "85"], ["fee", "5", '"5"']]

    button(page, "Edit arguments").click()
    page.get_by_label("lines").fill('[{"amount": 85, "sku": "7"}]')
    page.get_by_label("fee").fill('"5"')
    button(page, "Approve with edits").click()

    table = page.get_by_role("table", name="Edits")
    expect(table.locator("tbody :is(th, td)")).to_have_text([cell for row in edits for cell in row])
    expect(table).to_be_in_viewport(ratio=1)
    expect(request(page).locator(".members")).to_contain_text('"amount": 85,')
    assert perdure.ended()["state"] == "success"
    assert server.tool("send").arguments == [asked | {"lines": [{"amount": 85, "sku": "7"}], "fee": "5"}]
    go(page, "runs/r1/tasks/settle")
    expect(step(page, 2).locator("tbody :is(th, td)")).to_have_text([cell for row in edits for cell in row])


def test_arguments_that_an_edit_added_or_dropped_are_shown(perdure, server, tabs):
    server.model().script(asks(("send", {"to": "ana", "cc": "all"})), says("Sent."))
    api = Api(perdure, {"refunds": agent_dag(server, {"send": {"approval": "always"}}, on_interrupt="wait")})
    api.local.finish("refunds", "r1")
    api.local("approveInterrupt", "r1-i1", arguments={"to": "ana", "bcc": None})

    page = tabs.open(api, "inbox/r1-i1")

    expect(page.get_by_role("table", name="Edits").locator("tbody :is(th, td)")).to_have_text(
        ["cc", "all", "left out", "bcc", "left out", "null"]
    )


@pytest.mark.parametrize("as_json", [False, True])
def test_a_draft_outlasts_a_look_at_a_step_and_a_reload(perdure, server, tabs, as_json):
    api = waiting_run(perdure, server)
    api.local.finish("refunds", "r2")
    page = tabs.open(api, "inbox/r1-i1")
    button(page, "Edit arguments").click()
    page.get_by_label("amount").fill("85")
    page.get_by_label("Note").fill("only the deposit")
    if as_json:
        button(page, "Edit as JSON").click()

    link(step(page, 2), "#2").click()
    expect(request(page)).to_have_count(0)
    page.go_back()
    expect(page.get_by_label("Note")).to_have_value("only the deposit")
    go(page, "inbox/r2-i1")
    expect(button(page, "Approve")).to_be_visible()
    expect(page.get_by_label("Note")).to_have_value("")
    page.go_back()
    page.reload()
    button(page, "Approve with edits").click()

    expect(request(page)).to_contain_text("only the deposit")
    assert perdure.ended()["state"] == "success"
    assert server.tool("issue_refund").arguments == [{"order": "17", "amount": 85}]


def test_the_draft_of_a_resolution_is_kept_until_its_author_signs_out(perdure, server, tabs):
    server.tool("issue_refund").next(HANG_UP)
    page = tabs.open(waiting_run(perdure, server, {}), "inbox/r1-i1")
    page.get_by_role("radio", name="It ran").check()
    page.get_by_label("What it returned").fill("refund 99")

    link(page, "Runs").click()
    page.go_back()

    expect(page.get_by_role("radio", name="It ran")).to_be_checked()
    expect(page.get_by_label("What it returned")).to_have_value("refund 99")
    button(page, "Sign out").click()
    assert page.evaluate("localStorage.length + sessionStorage.length") == 0
