"""What people do on the web page, in Chromium against the daemon. Effects are counted at the receiver."""

import re

import pytest
from api import QUICK, Api
from browser import PHONE, button, go, link, node, shown_state, sign_in, step
from chatting import PDF, chat_model, desk_dag
from dags import LOOKUP, REFUND, add_specialist, agent_dag, posted, refund_dag
from playwright.sync_api import expect
from replies import HANG_UP, asks, provider_error, says
from waiting import eventually

GATED = {"approval": "args.amount > 100"}


def waiting_run(perdure, server, **task_keys):
    api = Api(perdure, {"refunds": refund_dag(server, GATED, on_interrupt="wait", **task_keys)})
    api.local.finish("refunds", "r1")
    return api


def confirm(page, name):
    button(page.get_by_role("dialog"), name).click()
    expect(page.get_by_role("dialog")).to_have_count(0)


def test_trigger_watch_it_pause_approve_with_an_edit_and_see_it_finish(perdure, server, tabs):
    dag = refund_dag(server, GATED, on_interrupt="wait", prompt="{{ params.queue }} {{ params.most }}")
    dag["params"] = {"queue": None, "most": 3}
    dag["tasks"]["report"] = {"depends_on": ["settle"], "value": "done"}
    thinking = server.model().hold_turn(2)
    api = Api(perdure, {"refunds": dag})
    page = tabs.open(api, name="ana")

    link(page, "Trigger refunds").click()
    page.get_by_label("queue").fill("billing")
    page.get_by_label("most").fill("7")
    page.get_by_label("Run id").fill("r1")
    confirm(page, "Start the run")
    expect(node(page, "settle")).to_contain_text("running")
    expect(node(page, "report")).to_contain_text("pending")
    thinking.release()
    expect(node(page, "settle")).to_contain_text("waiting")
    expect(link(page, "Inbox 1")).to_be_visible()

    link(page, "Review").click()
    expect(page.get_by_role("region", name="Request")).to_contain_text("args.amount > 100")
    expect(page.get_by_role("region", name="Conversation")).to_contain_text("lookup_order did")
    button(page, "Edit arguments").click()
    for typed, complaint in [("eighty", "must be JSON"), ('"80"', "do not fit issue_refund")]:
        page.get_by_label("amount").fill(typed)
        button(page, "Approve with edits").click()
        expect(page.get_by_role("alert")).to_contain_text(complaint)
    assert server.tool("issue_refund").count == 0
    page.get_by_label("amount").fill("80")
    page.get_by_label("Note").fill("only the deposit")
    button(page, "Approve with edits").click()
    expect(page.get_by_role("region", name="Request")).to_contain_text("Approved by ana")
    link(page, "Watch the run").click()

    expect(shown_state(page)).to_have_text("success")
    expect(node(page, "report")).to_contain_text("success")
    assert server.tool("issue_refund").arguments == [{"order": "17", "amount": 80}]
    assert server.model().turns == [1, 2, 3]
    assert perdure.status()["params"] == {"queue": "billing", "most": 7}
    assert api.local("getInterrupt", "r1-i1")["answer"]["note"] == "only the deposit"


def test_a_deferral_fails_the_run_and_a_clear_finishes_it(perdure, server, tabs):
    api = Api(perdure, {"refunds": refund_dag(server, GATED)})
    api.local.finish("refunds", "r1")
    page = tabs.open(api, "runs/r1")

    expect(shown_state(page)).to_have_text("failed")
    link(page, "Open settle").click()
    expect(page.get_by_text("issue_refund (support) needs approval")).to_be_visible()
    expect(page.get_by_text("What next.")).to_be_visible()
    perdure.write(refund_dag(server), "dags/refunds.json")
    link(page, "Clear").click()
    expect(page.get_by_role("region", name="Dry run")).to_contain_text("Replays steps 1–2")
    assert perdure.status()["state"] == "failed"
    confirm(page, "Clear")

    expect(shown_state(page)).to_have_text("success")
    for number, status in {1: "replayed", 2: "replayed", 3: "superseded", 5: "live"}.items():
        expect(step(page, number).get_by_text(status, exact=True)).to_be_visible()
    expect(step(page, 5)).to_contain_text("tokens 10 in, 3 out")
    expect(page.get_by_role("list", name="Steps")).to_contain_text("step 3 was withdrawn")
    assert server.model().turns == [1, 2, 2, 3]
    assert (server.tool("lookup_order").count, server.tool("issue_refund").count) == (1, 1)


@pytest.mark.parametrize(
    ("role", "offered"),
    [
        ("viewer", set()),
        ("trigger", {"Trigger refunds"}),
        ("approver", {"Approve", "Reject"}),
        (
            "admin",
            {"Trigger refunds", "Pause refunds", "Approve", "Reject", "Clear", "Cancel", "Clear from here"},
        ),
    ],
)
def test_controls_follow_the_role(perdure, server, tabs, role, offered):
    dag = refund_dag(server, GATED, on_interrupt="wait") | {"schedule": "0 0 29 2 *"}
    api = Api(perdure, {"refunds": dag})
    api.local.finish("refunds", "r1")
    page = tabs.open(api, role=role)
    controls = ("Trigger refunds", "Pause refunds", "Approve", "Reject", "Clear", "Cancel", "Clear from here")
    found = set()

    for view, text in {
        "dags": "0 0 29",
        "runs/r1": "Run date",
        "runs/r1/tasks/settle": "#1",
        "inbox/r1-i1": "Why",
    }.items():
        go(page, view)
        expect(page.get_by_text(text).first).to_be_visible()
        found |= {name for name in controls if link(page, name).or_(button(page, name)).count()}

    assert found == offered


def test_a_viewer_cannot_act_by_address_or_by_script(perdure, server, tabs):
    api = waiting_run(perdure, server)
    page = tabs.open(api, "inbox/r1-i1", role="viewer")
    expect(page.get_by_text("Your token has the role viewer")).to_be_visible()

    for view, text in [("runs/r1?do=cancel", "Run date"), ("dags?do=trigger&of=refunds", "Manual")]:
        go(page, view)
        expect(page.get_by_text(text)).to_be_visible()
        expect(page.get_by_role("dialog")).to_have_count(0)
    status = page.evaluate("""async () => (await fetch("api/v1/interrupts/r1-i1/approve",
        {method: "POST", headers: {Authorization: `Bearer ${localStorage["perdure.token"]}`}})).status""")

    assert (status, perdure.status()["state"], server.tool("issue_refund").count) == (403, "waiting", 0)


def test_only_a_listed_approver_is_offered_the_answers(perdure, server, tabs):
    api = waiting_run(perdure, server, approvers=["ana"])

    page = tabs.open(api, "inbox/r1-i1", name="bob")

    expect(page.get_by_text("Only ana may answer this")).to_be_visible()
    expect(button(page, "Approve")).to_have_count(0)


def test_a_notification_leads_a_phone_to_its_request(perdure, server, tabs):
    dag = refund_dag(server, GATED, on_interrupt="wait")
    dag["notify"] = [
        {"on": "interrupt", "http": {"url": server.tool("chat").url, "body": {"what": "{{ event.url }}"}}}
    ]
    api = Api(perdure, {"refunds": dag})
    api.local.finish("refunds", "r1")
    [url] = eventually(lambda: posted(server, "chat"), "the notification")

    page = tabs.open(api, url, role="approver", device=PHONE)
    expect(button(page, "Reject")).to_be_in_viewport()
    page.get_by_label("Note").fill("too much")
    button(page, "Reject").tap()

    expect(page.get_by_role("region", name="Request")).to_contain_text("Rejected by")
    assert perdure.ended()["state"] == "success"
    assert "too much" in server.model().requests[-1].results[-1]
    assert server.tool("issue_refund").count == 0


@pytest.mark.parametrize(("choice", "sends"), [("It ran", 1), ("It did not run", 2)])
def test_an_unknown_outcome_is_resolved(perdure, server, tabs, choice, sends):
    server.tool("issue_refund").next(HANG_UP)
    api = Api(perdure, {"refunds": refund_dag(server, on_interrupt="wait")})
    api.local.finish("refunds", "r1")
    page = tabs.open(api, "inbox", role="approver")

    page.get_by_role("link", name="Did issue_refund run?").click()
    expect(button(page, "Resolve")).to_be_disabled()
    page.get_by_role("radio", name=choice).check()
    if sends == 1:
        page.get_by_label("What it returned").fill("refund 99")
    button(page, "Resolve").click()

    expect(page.get_by_text("Nothing is waiting")).to_be_visible()
    assert perdure.ended()["state"] == "success"
    assert server.tool("issue_refund").count == sends
    assert (server.model().requests[-1].results[-1] == "refund 99") == (sends == 1)


def test_another_persons_answer_takes_the_buttons_away(perdure, server, tabs):
    api = waiting_run(perdure, server)
    page = tabs.open(api, "inbox/r1-i1")
    expect(button(page, "Approve")).to_be_visible()

    api.caller("approver", "bob")("rejectInterrupt", "r1-i1")

    expect(page.get_by_role("region", name="Request")).to_contain_text("Rejected by bob")
    expect(button(page, "Approve")).to_have_count(0)


def test_a_clear_from_a_step_shows_the_effect_at_stake_and_reuses_it(perdure, server, tabs):
    api = Api(perdure, {"refunds": refund_dag(server)})
    api.local.finish("refunds", "r1")
    page = tabs.open(api, "runs/r1/tasks/settle")
    dry_run = page.get_by_role("region", name="Dry run")

    link(step(page, 3), "Clear from here").click()
    expect(dry_run).to_contain_text("Replays steps 1–2")
    expect(dry_run).to_contain_text('left overStep 4: issue_refund {"order":"17","amount":850}')
    page.get_by_label("Let finished calls run again").check()
    expect(dry_run).to_contain_text("1 finished call may run a second time")
    expect(button(page, "Clear and repeat effects")).to_be_enabled()
    page.get_by_label("Let finished calls run again").uncheck()
    confirm(page, "Clear")

    expect(step(page, 7).get_by_text("reused", exact=True)).to_be_visible()
    link(step(page, 7), "step 4").click()
    expect(page.locator("[aria-current=true]").get_by_role("article")).to_have_accessible_name("Step 4")
    assert perdure.ended()["state"] == "success"
    assert (server.model().turns, server.tool("issue_refund").count) == ([1, 2, 3, 2, 3], 1)


def test_a_retry_replays_and_cannot_be_confirmed_without_its_dry_run(perdure, server, tabs):
    api = Api(perdure, {"refunds": refund_dag(server)})
    server.model().at_turn(3, provider_error(500))
    api.local.finish("refunds", "r1")
    page = tabs.open(api, "runs/r1")
    page.route("**/retry", lambda route: route.abort())

    link(page, "Retry").click()
    expect(page.get_by_role("region", name="Dry run")).to_contain_text("did not answer")
    expect(button(page, "Retry")).to_be_disabled()
    page.unroute("**/retry")
    expect(page.get_by_role("region", name="Dry run")).to_contain_text("It does not run again")
    confirm(page, "Retry")

    expect(shown_state(page)).to_have_text("success")
    assert (server.model().turns, server.tool("issue_refund").count) == ([1, 2, 3, 3], 1)


def test_a_cancel_shows_the_call_under_way(perdure, server, tabs):
    paying = server.tool("issue_refund").hold_next()
    api = Api(perdure, {"refunds": refund_dag(server)})
    api.local("startRun", dag="refunds", run_id="r1")
    paying.wait()
    page = tabs.open(api, "runs/r1")

    link(page, "Cancel").click()
    expect(page.get_by_role("region", name="Dry run")).to_contain_text("under wayStep 4: issue_refund")
    confirm(page, "Cancel the run")
    paying.release()

    expect(shown_state(page)).to_have_text("cancelled")
    assert server.model().turns == [1, 2]


def test_a_trigger_whose_reply_was_lost_starts_one_run(perdure, tabs):
    page = tabs.open(Api(perdure, {"quick": QUICK}), "dags?do=trigger&of=quick", role="trigger")
    page.route("**/api/v1/runs", lambda route: (route.fetch(), route.abort()), times=1)

    button(page, "Start the run").click()
    expect(page.get_by_role("alert")).to_contain_text("may have been carried out")
    confirm(page, "Start the run")

    expect(shown_state(page)).to_have_text("success")
    assert len(perdure.runs()) == 1


def test_agents_that_work_at_once_each_have_their_steps_inside_them(perdure, server, tabs):
    dag = agent_dag(server, {"lookup_order": {"effect": "read"}})
    add_specialist(server, dag, "lookup_order")
    server.model().script(asks(("specialist", {"input": "a"}), ("specialist", {"input": "b"})), says("Done."))
    server.model("inner").script(asks(LOOKUP), says("Found."))
    api = Api(perdure, {"refunds": dag})
    paths = {
        each["step"]: each["path"]
        for each in api.local.finish("refunds", "r1") and perdure.journal("settle")["steps"]
    }
    assert list(paths.values()) != sorted(paths.values())

    page = tabs.open(api, "runs/r1/tasks/settle")
    rows = page.get_by_role("list", name="Steps").get_by_role("listitem")
    expect(rows).to_have_count(10)

    shown = [
        (paths[int(row.locator(".step-number").inner_text()[1:])], row.get_attribute("aria-level"))
        for row in rows.all()
    ]
    assert shown == [(path, "2" if path.count(".") > 1 else "1") for path in sorted(paths.values())]


def test_steps_and_output_appear_as_they_are_recorded(perdure, server, tabs):
    dag = refund_dag(
        server, {"shell": "printf 'pay' >&2; until [ -e go ]; do sleep 0.02; done; echo ing >&2"}
    )
    server.model().script(asks(LOOKUP), asks(REFUND), says("Refunded."))
    thinking = server.model().hold_turn(2)
    api = Api(perdure, {"refunds": dag})
    api.local("startRun", dag="refunds", run_id="r1")
    page = tabs.open(api, "runs/r1/tasks/settle")

    expect(step(page, 3)).to_contain_text("under way")
    thinking.release()
    expect(step(page, 4)).to_contain_text("under way")
    link(page, "logs").click()
    expect(page.get_by_text("pay", exact=True)).to_be_visible()
    perdure.write("", "dags/go")

    expect(page.get_by_text("paying", exact=True)).to_have_count(1)


def test_the_list_of_dags_follows_files_pauses_and_runs(perdure, tabs):
    api = Api(perdure, {"leap": QUICK | {"schedule": "0 0 29 2 *"}})
    page = tabs.open(api, name="ana")
    row = page.get_by_role("listitem")
    expect(row.locator("time")).to_have_attribute("datetime", api.local("getDag", "leap")["next_tick"])

    button(page, "Pause leap").click()
    expect(row).to_contain_text("paused by ana")
    perdure("unpause", "leap")
    expect(button(page, "Pause leap")).to_be_visible()
    perdure.trigger("leap")
    expect(row.get_by_role("link", name=re.compile("^r1, .*: success$"))).to_be_visible()
    perdure.write("tasks: {greet: {valu: 1}}", "dags/leap.json")

    expect(row).to_contain_text("Its last good version runs on")
    link(page, "leap").click()
    link(page, "greet in r1: success").click()
    expect(page.get_by_text("hello")).to_be_visible()


def test_live_updates_go_on_after_the_daemon_was_killed(perdure, server, tabs):
    api = waiting_run(perdure, server)
    page = tabs.open(api, "runs/r1")
    expect(shown_state(page)).to_have_text("waiting")
    address = api.daemon.url.removeprefix("http://")

    api.daemon.process.kill()
    expect(page.get_by_text("The daemon is not answering")).to_be_visible()
    expect(shown_state(page)).to_have_text("waiting")
    perdure("approve", "r1-i1")
    perdure.serve({}, "--listen", address)
    expect(shown_state(page)).to_have_text("success")
    expect(page.get_by_text("The daemon is not answering")).to_have_count(0)
    perdure("clear", "r1", "--wait", code=None)

    expect(page.get_by_text("60 in, 18 out")).to_be_visible()


def test_a_sign_in_lasts_until_it_is_ended_or_revoked(perdure, tabs):
    api = Api(perdure, {"quick": QUICK})
    page = tabs.open(api, "runs?state=failed", name="ana")

    page.reload()
    expect(page.get_by_text("No runs in this state")).to_be_visible()
    button(page, "Sign out").click()
    assert page.evaluate("localStorage.length + sessionStorage.length") == 0
    page.get_by_label("Stay signed in").uncheck()
    sign_in(page, api.caller("viewer", "bob").token)
    expect(page.get_by_text("Live", exact=True)).to_be_visible()
    assert page.evaluate("localStorage.length") == 0
    perdure("token", "revoke", "bob")

    expect(page.get_by_text("Your token is no longer valid")).to_be_visible()


def test_the_theme_follows_the_system_until_one_is_chosen(perdure, tabs):
    page = tabs.open(Api(perdure, {}), color_scheme="dark")
    dark, light = "rgb(14, 17, 23)", "rgb(246, 247, 249)"
    expect(page.locator("body")).to_have_css("background-color", dark)

    button(page, "Theme: system").click()
    page.reload()

    expect(page.locator("body")).to_have_css("background-color", light)


def test_the_keyboard_alone_triggers_and_approves(perdure, server, tabs):
    api = Api(perdure, {"refunds": refund_dag(server, GATED, on_interrupt="wait")})
    page = tabs.open(api)

    def press(control):
        expect(control).to_be_enabled()
        for _ in range(25):
            if control.evaluate("element => element === document.activeElement"):
                return page.keyboard.press("Enter")
            page.keyboard.press("Tab")
        raise AssertionError(f"Tab does not reach {control}")

    press(link(page, "Trigger refunds"))
    expect(page.get_by_role("dialog")).to_be_visible()
    page.keyboard.press("Escape")
    expect(link(page, "Trigger refunds")).to_be_focused()
    for control in (link(page, "Trigger refunds"), button(page, "Start the run"), link(page, "Review")):
        press(control)
    for control in (button(page, "Approve"), link(page, "Watch the run"), node(page, "settle")):
        press(control)

    expect(step(page, 6)).to_contain_text("Refunded.")
    assert server.tool("issue_refund").count == 1


def test_a_transcript_shows_attachments_and_messages(perdure, server, tabs):
    perdure.write(PDF, "dags/invoice.pdf")
    api = Api(perdure, {"desk": desk_dag(server, attachments="invoice.pdf")})
    chat_model(server).next(provider_error(400))
    api.local.finish("desk", "r1")
    api.local("tellTask", "r1", "settle", text="<b>Mind</b> the date")
    perdure("retry", "r1", "--wait")

    page = tabs.open(api, "runs/r1/tasks/settle")

    expect(step(page, 1)).to_contain_text("invoice.pdf (application/pdf")
    expect(step(page, 3)).to_contain_text("<b>Mind</b> the date")
