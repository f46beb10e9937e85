"""Large runs on the web page: every row can be reached, and few are in the document. benchmarks/ times this."""

from api import Api
from browser import button, go, link, node, shown_state, step
from playwright.sync_api import expect
from waiting import eventually

MOST_ELEMENTS = 3_000
# A busy browser may tell of an element's coming into view only together with its leaving.
REPORT_LATE = """() => {
  window.IntersectionObserver = class extends IntersectionObserver {
    constructor(report, options) {
      const held = [];
      super((entries) => {
        held.push(...entries);
        if (held.at(-1).isIntersecting) window.isHolding = true;
        else report(held.splice(0));
      }, options);
    }
  };
}"""


def elements(page):
    return page.evaluate("document.querySelectorAll('*').length")


def test_a_run_of_5000_instances(perdure, tabs):
    each = {"for_each": list(range(5_000)), "for_each_key": "{{ item }}", "value": "{{ 1 / (item - 4321) }}"}
    api = Api(perdure, {"wide": {"tasks": {"each": each}}})
    page = tabs.open(api, "runs/r1")
    expect(page.get_by_text("Not found")).to_be_visible()

    api.local("startRun", dag="wide", run_id="r1")
    expect(shown_state(page)).to_have_text("failed")
    expect(node(page, "each")).to_contain_text("1 failed4,999 success")
    for view in ("runs/r1?view=timeline&open=each", "runs/r1/tasks/each"):
        go(page, view)
        expect(link(page, "each[0]")).to_be_visible()
        page.mouse.wheel(0, 10**6)
        expect(link(page, "each[4999]")).to_be_visible()
        expect(link(page, "each[0]")).to_have_count(0)
        assert elements(page) < MOST_ELEMENTS
    link(page, "failed 1").click()

    expect(page.get_by_role("listitem")).to_have_count(1)
    expect(page.get_by_role("listitem")).to_contain_text("each[4321]")


def test_rows_that_came_and_went_between_two_reports_leave_the_document(perdure, tabs):
    api = Api(perdure, {"wide": {"tasks": {"each": {"for_each": list(range(500)), "value": 1}}}})
    api.local.finish("wide", "r1")
    page = tabs.open(api)
    page.evaluate(REPORT_LATE)
    go(page, "runs/r1/tasks/each")
    expect(link(page, "each[0]")).to_be_visible()
    eventually(lambda: page.evaluate("window.isHolding"), "the first rows to be seen")

    page.evaluate("scrollTo(0, document.documentElement.scrollHeight)")

    expect(link(page, "each[0]")).to_have_count(0)


def test_a_transcript_of_2000_steps(perdure, tabs):
    answers = [{"calls": [{"tool": "look", "arguments": {"page": f"p{turn}."}}]} for turn in range(1_000)]
    dag = {
        "models": {"m": {"api": "scripted", "answers": [*answers, "All read."]}},
        "tools": {"look": {"command": ["cat"], "effect": "read", "parameters": {"type": "object"}}},
        "agents": {"reader": {"model": "m", "tools": ["look"]}},
        "tasks": {"read": {"agent": "reader", "prompt": "Go.", "limits": {"turns": 2_000}}},
    }
    api = Api(perdure, {"long": dag})
    api.local.finish("long", "r1")
    page = tabs.open(api, "runs/r1/tasks/read?step=1234")

    expect(step(page, 1234)).to_be_in_viewport()
    assert elements(page) < MOST_ELEMENTS
    button(page, "Jump to the end").click()
    expect(step(page, 2001)).to_be_in_viewport()
    assert elements(page) < MOST_ELEMENTS
    page.get_by_label("Find in the steps").fill("p777.")

    expect(page.get_by_role("list", name="Steps").get_by_role("article")).to_have_count(1)
    expect(step(page, 1556)).to_be_visible()


def test_a_graph_too_large_to_draw_is_listed(perdure, tabs):
    api = Api(perdure, {"many": {"tasks": {f"t{number}": {"value": number} for number in range(400)}}})
    api.local.finish("many", "r1")

    page = tabs.open(api, "runs/r1")

    expect(page.get_by_text("its 400 tasks are listed")).to_be_visible()
    expect(link(page, "t0")).to_be_visible()
