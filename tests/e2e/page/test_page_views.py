"""Every view, at its own URL, on a desktop and a phone, light and dark: it has its content, fits the screen's
width and passes axe's accessibility rules. With PERDURE_SCREENSHOTS=FOLDER, pictures of all are saved there."""

import os
from pathlib import Path

import pytest
from api import Api
from api_spec import PROJECT
from browser import DESKTOP, PHONE, go, sign_in
from page_scene import set_scene
from playwright.sync_api import expect

WAITING = "runs/refunds-03-08"
VIEWS = {
    "dags": ("dags", "The file has 2 errors. It cannot run."),
    "dags-no-match": ("dags?q=zzz", "No DAG matches"),
    "dag": ("dags/refunds", "Newest on the right."),
    "dag-runs": ("dags/refunds?view=runs&state=failed", "refunds-03-06"),
    "dag-broken": ("dags/newsletter", "This DAG cannot be triggered"),
    "trigger": ("dags/refunds?do=trigger&of=refunds", "Start the run"),
    "runs": ("runs", "refunds-03-08"),
    "run": (WAITING, "4 instances"),
    "run-failed": ("runs/refunds-03-06", "upstream failed"),
    "run-timeline": ("runs/refunds-03-05?view=timeline&open=settle", "settle[T-1044]"),
    "run-tasks": (f"{WAITING}?view=tasks", "waits for settle"),
    "run-params": (f"{WAITING}?view=params", "billing"),
    "run-purged": ("runs/refunds-03-01", "This run was purged"),
    "run-missing": ("runs/nothing", "Not found"),
    "instances": (f"{WAITING}/tasks/settle", "settle[T-1045]"),
    "transcript": (f"{WAITING}/tasks/settle%5BT-1043%5D", "Review the request"),
    "transcript-diverged": ("runs/goodwill-1/tasks/settle", "diverged: the instructions changed"),
    "deferral": ("runs/escalation-1/tasks/settle", "What next."),
    "effects": ("runs/goodwill-1/tasks/settle?view=effects", "left over"),
    "logs": ("runs/refunds-03-06/tasks/reconcile", "4 lines"),
    "output": (f"{WAITING}/tasks/policy", "arrived chipped"),
    "clear": ("runs/refunds-03-05?do=clear", "it is reused when asked for"),
    "retry": ("runs/escalation-1/tasks/settle?do=retry", "Goes on with"),
    "retry-refused": ("runs/refunds-03-05?do=retry", "no failed"),
    "cancel": (f"{WAITING}?do=cancel", "is withdrawn"),
    "inbox": ("inbox", "Did pay run?"),
    "approval": ("inbox/refunds-03-08-i1", "leaks after two days"),
    "approval-repeat": ("inbox/goodwill-1-i1", "This may repeat an earlier call"),
    "guardrail": ("inbox/replies-1-i1", "It promises a date."),
    "unknown-outcome": ("inbox/payouts-1-i1", "It did not run"),
    "request-missing": ("inbox/payouts-1-i9", "Not found"),
    "no-such-page": ("nowhere", "There is nothing at this address"),
}
EMPTY_VIEWS = {"dags": "No DAGs yet", "runs": "No runs yet", "inbox": "Nothing is waiting"}
LOOKS = {
    "desktop-light": {"device": DESKTOP, "color_scheme": "light"},
    "desktop-dark": {"device": DESKTOP, "color_scheme": "dark"},
    "phone-light": {"device": PHONE, "color_scheme": "light"},
}
AXE = PROJECT / "node_modules" / "axe-core" / "axe.min.js"
FIND_VIOLATIONS = """async () => (await axe.run({runOnly: ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa"]})).violations
    .map((rule) => `${rule.id}: ${rule.nodes[0].html} ${rule.nodes[0].failureSummary}`)"""


def faults_in(page, name, text):
    expect(page.get_by_text(text).locator("visible=true").first).to_be_visible()
    expect(page.locator(".loading")).to_have_count(0)
    if folder := os.environ.get("PERDURE_SCREENSHOTS"):
        page.screenshot(path=Path(folder, f"{name}.png"))
    if not page.evaluate("'axe' in window"):
        page.evaluate(AXE.read_text())
    faults = page.evaluate(FIND_VIOLATIONS)
    if page.evaluate("document.documentElement.scrollWidth") > page.viewport_size["width"]:
        faults.append("it is wider than the screen")
    return [f"{name}: {fault}" for fault in faults]


@pytest.mark.parametrize("look", LOOKS)
def test_every_view(perdure, server, tabs, look):
    page = tabs.open(set_scene(perdure, server), name="ana", **LOOKS[look])
    faults = []

    for name, (view, text) in VIEWS.items():
        go(page, view)
        faults += faults_in(page, f"{look}/{name}", text)

    assert faults == []


@pytest.mark.parametrize("look", LOOKS)
def test_the_views_without_data_or_daemon(perdure, tabs, look):
    api = Api(perdure, {})
    page = tabs.blank(**LOOKS[look])
    page.goto(api.daemon.url)
    faults = faults_in(page, f"{look}/sign-in", "Sign in to Perdure")
    sign_in(page, "perdure_wrong")
    faults += faults_in(page, f"{look}/sign-in-refused", "The token is not known")
    sign_in(page, api.caller("viewer").token)

    for view, text in EMPTY_VIEWS.items():
        go(page, view)
        faults += faults_in(page, f"{look}/empty-{view}", text)
    api.daemon.stop()
    go(page, "runs/r1")
    faults += faults_in(page, f"{look}/no-daemon", "No connection")

    assert faults == []
