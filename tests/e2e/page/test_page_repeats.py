"""What the web page says of calls that failed but may have acted, that were held back, or that would be repeats."""

from api import Api
from browser import button, go, link, step
from dags import REFUND, agent_dag
from playwright.sync_api import expect
from replies import Reply, asks, says

EMAIL = ("send_email", {"text": "Refunded."})


def test_a_failed_call_stops_the_next_and_its_repeat_names_it(perdure, server, tabs):
    server.model().script(asks(REFUND, EMAIL), asks(REFUND), says("Done."))
    server.tool("issue_refund").next(Reply("the order is locked", status=409))
    dag = agent_dag(server, {"issue_refund": {}, "send_email": {}}, on_interrupt="wait")
    api = Api(perdure, {"refunds": dag})
    api.local.finish("refunds", "r1")
    page = tabs.open(api, "inbox/r1-i1")

    expect(page.get_by_role("region", name="Request")).to_contain_text("may have acted before it failed")
    earlier = page.get_by_role("region", name="Earlier call")
    expect(earlier).to_contain_text("step 2 of settle")
    expect(step(page, 2)).to_contain_text("the order is locked")
    expect(earlier).not_to_contain_text("already run")
    expect(step(page, 3).locator(".badge").last).to_have_text("did not run")
    expect(step(page, 3)).to_contain_text("issue_refund was to run before it")
    expect(step(page, 3).get_by_text("read", exact=True)).to_have_count(0)

    go(page, "runs/r1/tasks/settle?view=effects")
    expect(page.get_by_role("listitem").locator(".badge")).to_have_text(["failed, may have acted"])
    link(page, "Clear").click()
    expect(page.get_by_role("region", name="Dry run")).to_contain_text("recordedStep 2: issue_refund")
    assert (server.tool("issue_refund").count, server.tool("send_email").count) == (1, 0)


def test_an_equal_call_is_held_back_in_one_answer_and_asked_about_in_the_next(perdure, server, tabs):
    server.model().script(asks(REFUND, REFUND), asks(REFUND), says("Done."))
    api = Api(perdure, {"refunds": agent_dag(server, {"issue_refund": {}}, on_interrupt="wait")})
    api.local.finish("refunds", "r1")
    page = tabs.open(api, "inbox/r1-i1")

    expect(page.get_by_role("region", name="Request")).to_contain_text("equal call already ran")
    expect(page.get_by_role("region", name="Earlier call")).to_contain_text("issue_refund did")
    expect(page.get_by_text("differs")).to_have_count(0)
    expect(page.get_by_text("did not run", exact=True)).to_have_count(1)
    button(page, "Reject").click()

    assert (perdure.ended()["state"], server.tool("issue_refund").count) == ("success", 1)


def test_the_dry_run_of_a_retry_says_that_a_failed_command_may_have_acted(perdure, tabs):
    api = Api(perdure, {"payouts": {"tasks": {"pay": {"shell": "exit 3", "effect": "once"}}}})
    api.local.finish("payouts", "r1")

    page = tabs.open(api, "runs/r1?do=retry")

    expect(page.get_by_role("region", name="Dry run")).to_contain_text("It may have acted, and is sent again")
