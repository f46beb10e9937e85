"""On the web page, only a press that was meant for a button answers a request or confirms an action.

The page's clock stands still unless a story moves it, so a double tap is as quick on a busy machine as on any other.
"""

import time

import pytest
from api import QUICK, Api
from browser import DESKTOP, PHONE, button, go, link
from dags import posting, refund_dag, tickets_dag
from playwright.sync_api import expect
from replies import HANG_UP, provider_error
from waiting import eventually

on_both_devices = pytest.mark.parametrize("device", [DESKTOP, PHONE], ids=["mouse", "touch"])


class Hand:
    """Presses where a control is, whether or not that is ready, and notes what the page then asks to have done."""

    def __init__(self, page, device=DESKTOP):
        self.page = page
        self._press = page.touchscreen.tap if device is PHONE else page.mouse.click
        page.add_init_script("""
            const send = fetch;
            window.posts = [];
            window.fetch = (url, how) => {
              if (how.method === "POST") posts.push([url.split("/").at(-1), how.body]);
              return send(url, how);
            };""")
        page.clock.pause_at(time.time() + 3600)
        page.reload()

    @property
    def sent(self):
        return [verb for verb, body in self.page.evaluate("posts") if "dry_run" not in body]

    def wait(self, ms):
        self.page.clock.run_for(ms)

    def until(self, condition):
        eventually(lambda: self.wait(30) or condition(), "the page")

    def see(self, control):
        self.until(control.is_visible)
        return control

    def ready(self, control):
        self.until(self.see(control).is_enabled)
        return control

    def over(self, control):
        control.evaluate("element => element.scrollIntoView({block: 'nearest'})")
        box = control.bounding_box()
        return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2

    def tap(self, control):
        self._press(*self.over(control))


def two_requests(perdure, server):
    dag = tickets_dag(server, ["17", "18"], on_interrupt="wait")
    dag["tools"]["issue_refund"]["approval"] = "always"
    api = Api(perdure, {"refunds": dag})
    api.local.finish("refunds", "r1")
    return api


@on_both_devices
def test_the_second_tap_of_a_double_tap_answers_nothing(perdure, server, tabs, device):
    page = tabs.open(two_requests(perdure, server), "inbox", device=device)
    hand = Hand(page, device)

    hand.tap(hand.see(page.get_by_role("listitem").first))
    hand.see(button(page, "Approve"))
    for _ in range(8):
        hand.wait(300)
        hand.tap(button(page, "Approve"))
    assert hand.sent == []

    hand.tap(hand.ready(button(page, "Approve")))
    answered = page.url
    hand.tap(hand.see(link(page, "Next request")))
    assert page.url == answered

    hand.tap(hand.ready(link(page, "Next request")))
    hand.see(button(page, "Reject"))
    hand.wait(300)
    hand.tap(button(page, "Reject"))
    assert hand.sent == ["approve"]
    eventually(lambda: server.tool("issue_refund").count == 1, "the refund")
    assert len(perdure.status()["interrupts"]) == 1


@pytest.mark.parametrize("held", ["mouse", "Enter", "Space"])
def test_a_press_that_began_too_early_counts_for_nothing_however_long_it_lasts(perdure, server, tabs, held):
    page = tabs.open(two_requests(perdure, server), "inbox")
    hand = Hand(page)
    hand.tap(hand.see(page.get_by_role("listitem").first))
    approve = hand.see(button(page, "Approve"))

    if held == "mouse":
        page.mouse.move(*hand.over(approve))
        page.mouse.down()
        hand.ready(approve)
        page.mouse.up()
    else:
        approve.focus()
        page.keyboard.down(held)
        hand.ready(approve)
        page.keyboard.down(held)  # It repeats.
        page.keyboard.up(held)
    assert hand.sent == []

    hand.ready(approve).press("Enter" if held == "mouse" else held)
    assert hand.sent == ["approve"]


def test_a_screen_reader_answers_without_a_press(perdure, server, tabs):
    page = tabs.open(two_requests(perdure, server), "inbox")
    hand = Hand(page)
    hand.tap(hand.see(page.get_by_role("listitem").first))

    hand.see(button(page, "Reject")).dispatch_event("click")
    assert hand.sent == []
    hand.ready(button(page, "Reject")).dispatch_event("click")

    assert hand.sent == ["reject"]


@on_both_devices
def test_a_button_that_has_just_moved_or_changed_its_meaning_waits(perdure, server, tabs, device):
    api = Api(perdure, {"refunds": refund_dag(server, {"approval": "always"}, on_interrupt="wait")})
    api.local.finish("refunds", "r1")
    page = tabs.open(api, "inbox/r1-i1", device=device)
    hand = Hand(page, device)
    hand.tap(hand.ready(button(page, "Edit arguments")))
    page.get_by_label("amount").fill("85")

    hand.ready(button(page, "Approve with edits"))
    hand.tap(button(page, "Edit as JSON"))
    hand.tap(button(page, "Approve with edits"))
    hand.tap(hand.ready(button(page, "Keep as asked")))
    hand.tap(button(page, "Approve"))

    assert hand.sent == []


def test_a_tab_that_has_just_come_to_the_front_waits(perdure, server, tabs):
    page = tabs.open(two_requests(perdure, server), "inbox/r1-i1")
    hand = Hand(page)
    approve = hand.ready(button(page, "Approve"))

    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")  # No headless tab is ever hidden.
    hand.tap(approve)

    assert hand.sent == []


@on_both_devices
def test_a_request_that_is_replaced_under_the_finger_is_not_answered(perdure, server, tabs, device):
    dag = refund_dag(server, {"approval": "always"}, on_interrupt="wait")
    api = Api(perdure, {"refunds": dag})
    api.local.finish("refunds", "r1")
    page = tabs.open(api, "inbox/r1-i1", device=device)
    hand = Hand(page, device)
    hand.ready(button(page, "Reject"))

    api.local("clearRun", "r1", task="settle", from_step=1)
    assert [each["id"] for each in api.local.ended("r1")["interrupts"]] == ["r1-i2"]
    hand.tap(hand.see(link(page, "Next request")))

    expect(page.get_by_role("region", name="Request")).to_contain_text("closed while you had it open")
    assert (hand.sent, page.url.rpartition("/")[2]) == ([], "r1-i1")


def test_enter_does_not_resolve_what_has_only_just_been_chosen(perdure, server, tabs):
    server.tool("issue_refund").next(HANG_UP)
    api = Api(perdure, {"refunds": refund_dag(server, on_interrupt="wait")})
    api.local.finish("refunds", "r1")
    page = tabs.open(api, "inbox/r1-i1")
    hand = Hand(page)
    hand.tap(hand.see(page.get_by_role("radio", name="It ran")))
    hand.ready(button(page, "Resolve"))

    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    hand.tap(button(page, "Resolve"))
    assert hand.sent == []

    hand.ready(button(page, "Resolve"))
    page.get_by_role("radio", name="It did not run").press("Enter")
    assert hand.sent == ["resolve"]


@on_both_devices
def test_no_dialog_is_confirmed_by_the_tap_that_opened_it(perdure, server, tabs, device):
    dag = refund_dag(server, {"approval": "always"}, on_interrupt="wait")
    server.model().at_turn(1, provider_error(500))
    api = Api(perdure, {"refunds": dag})
    api.local.finish("refunds", "failed")
    api.local.finish("refunds", "waiting")
    page = tabs.open(api, device=device)
    hand = Hand(page, device)
    dialog = page.get_by_role("dialog")

    for view, name in [
        ("dags?do=trigger&of=refunds", "Start the run"),
        ("runs/waiting?do=cancel", "Cancel the run"),
        ("runs/waiting?do=resume", "Resume"),
        ("runs/waiting?do=clear", "Clear"),
        ("runs/failed?do=retry", "Retry"),
    ]:
        go(page, view)
        hand.see(button(dialog, name).and_(page.locator(":enabled")))
        hand.wait(300)
        requests = page.evaluate("posts.length")
        hand.tap(button(dialog, name))
        assert page.evaluate("posts.length") == requests, name

    hand.tap(hand.ready(button(dialog, "Retry")))
    hand.until(lambda: hand.sent == ["retry"])


def test_a_dry_run_that_has_just_changed_cannot_be_confirmed(perdure, server, tabs):
    tasks = {"pay": posting(server, "pay")}
    api = Api(perdure, {"chores": {"tasks": tasks}})
    api.local.finish("chores", "r1")
    page = tabs.open(api, "runs/r1?do=clear")
    hand = Hand(page)
    clear = hand.ready(button(page, "Clear"))

    perdure.write({"tasks": tasks | {"wipe": posting(server, "wipe")}}, "dags/chores.json")
    hand.see(page.get_by_text("New in the file"))
    requests = page.evaluate("posts.length")
    hand.tap(clear)

    assert page.evaluate("posts.length") == requests


def test_a_double_click_on_pause_pauses(perdure, tabs):
    page = tabs.open(Api(perdure, {"leap": QUICK | {"schedule": "0 0 29 2 *"}}))
    hand = Hand(page)

    hand.tap(hand.ready(button(page, "Pause leap")))
    hand.tap(hand.see(button(page, "Unpause leap")))

    assert hand.sent == ["pause"]
