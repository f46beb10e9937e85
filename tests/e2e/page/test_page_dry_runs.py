"""A dry run on the web page is what then happens, and what the page says of a task's own process."""

from api import Api
from browser import button, go, link, shown_state, step
from dags import posting, refund_dag
from playwright.sync_api import expect
from replies import provider_error


def dry_run(page):
    return page.get_by_role("region", name="Dry run")


def test_a_dry_run_follows_the_file(perdure, server, tabs):
    dag = refund_dag(server)
    server.model().at_turn(3, provider_error(500))
    api = Api(perdure, {"refunds": dag})
    api.local.finish("refunds", "r1")
    page = tabs.open(api, "runs/r1?do=clear")
    expect(dry_run(page)).to_contain_text("Replays steps 1–4")

    dag["agents"]["support"]["instructions"] = "Be brief."
    perdure.write(dag, "dags/refunds.json")

    expect(dry_run(page)).to_contain_text("the instructions changed")


def test_a_change_that_no_event_told_of_stops_the_click(perdure, server, tabs):
    api = Api(perdure, {})
    dag = {"tasks": {"pay": posting(server, "pay")}}
    perdure.run(dag)
    page = tabs.open(api, "runs/r1?do=clear")
    expect(dry_run(page)).to_contain_text("It declares no effect")
    page.wait_for_timeout(1_500)  # Until the read that a new connection causes is over.

    perdure.write({"tasks": dag["tasks"] | {"wipe": posting(server, "wipe")}})
    button(page, "Clear").click()

    expect(page.get_by_role("alert")).to_contain_text("nothing was done")
    expect(dry_run(page)).to_contain_text("New in the file: wipe")
    assert (server.tool("pay").count, server.tool("wipe").count) == (1, 0)


def test_a_dry_run_sees_a_call_that_begins_later(perdure, server, tabs):
    api = Api(perdure, {"refunds": refund_dag(server)})
    thinking, paying = server.model().hold_turn(2), server.tool("issue_refund").hold_next()
    api.local("startRun", dag="refunds", run_id="r1")
    page = tabs.open(api, "runs/r1?do=cancel")
    expect(dry_run(page)).to_contain_text("Keeps steps 1–2")

    thinking.release()
    paying.wait()

    expect(dry_run(page)).to_contain_text("under wayStep 4")
    go(page, "runs/r1?do=clear")
    expect(page.get_by_role("dialog", name="Clear r1")).to_contain_text("under wayStep 4")


def test_a_process_that_waits_for_approval_has_not_crashed(perdure, tabs):
    task = {"shell": "perdure step refund --approval -- true", "on_interrupt": "wait"}
    api = Api(perdure, {"script": {"tasks": {"settle": task}}})
    api.local.finish("script", "r1")
    page = tabs.open(api, "inbox/r1-i1")

    expect(step(page, 1)).to_contain_text("stopped for a person")
    expect(page.get_by_text("WorkerLostError")).to_have_count(0)
    expect(button(page, "Edit arguments")).to_have_count(0)
    button(page, "Approve").click()
    link(page, "Watch the run").click()

    expect(shown_state(page)).to_have_text("success")


def test_five_windows_leave_a_connection_to_act_on(perdure, server, tabs):
    api = Api(perdure, {"refunds": refund_dag(server, {"approval": "always"}, on_interrupt="wait")})
    api.local.finish("refunds", "r1")
    page = tabs.open(api, "inbox/r1-i1")
    others = [page.context.new_page() for _ in range(4)]
    for other in others:
        other.goto(f"{api.daemon.url}/#/runs/r1/tasks/settle?view=logs")
        expect(shown_state(other)).to_have_text("waiting")

    button(page, "Approve").click()

    for other in others:
        expect(shown_state(other)).to_have_text("success")
