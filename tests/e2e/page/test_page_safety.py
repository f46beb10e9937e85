"""Text stays text on the web page, what an approver sees is what runs, and no other origin can act."""

from urllib.parse import quote

import pytest
from api import Api
from browser import HAS_PAGE, button, go
from dags import agent_dag, refund_dag
from playwright.sync_api import expect
from replies import Reply, asks, says


def markup(server):
    trap = server.tool("trap").url
    return (
        f'"><img src={trap} onerror=alert(1)><script src={trap}></script><style>@import "{trap}"</style>'
        f"<a href=javascript:alert(2)>x</a>![]({trap})"
    )


def test_markup_from_anywhere_is_shown_as_it_was_written(perdure, server, tabs):
    text = markup(server)
    key = "<img src=x onerror=alert(3)>/../?#%"
    dag = agent_dag(
        server,
        {
            "echo": {"shell": 'echo "$TEXT"; echo "$TEXT" >&2', "env": {"TEXT": text}},
            "send": {"approval": "always"},
        },
        prompt="{{ params.text }}",
        for_each=[{"key": key, "text": text}],
        for_each_key="{{ item.key }}",
        on_interrupt="wait",
    )
    dag["tasks"]["fail"] = {"shell": 'echo "$TEXT" >&2; false', "env": {"TEXT": text}}
    dag["tasks"]["constructor"] = {"value": {text: text}, "description": text}
    server.model().script(asks(("echo", {text: text})), asks(("send", {text: text})), says(text))
    api = Api(
        perdure,
        {"refunds": dag | {"description": text, "params": {"text": text}}, "broken": {"tasks": {key: 1}}},
    )
    api.local.finish("refunds", "r1")
    api.local.finish("refunds", "r2")
    api.local("approveInterrupt", "r2-i1", note=text, by=text)
    api.local.ended("r2")
    instance = f"tasks/{quote(f'settle[{key}]', safe='')}"
    page = tabs.open(api)

    for view in [
        "dags",
        "dags/refunds",
        "runs/r1",
        "runs/r1?view=params",
        "runs/r1?view=tasks",
        "runs/r1?do=clear",
        "runs/r1/tasks/fail",
        "runs/r1/tasks/constructor",
        *(f"runs/r2/{instance}?view={tab}" for tab in ("transcript", "effects", "logs", "output")),
        "inbox/r1-i1",
        "inbox/r2-i1",
        f"runs/{quote(text, safe='')}",
    ]:
        go(page, "nowhere")
        expect(page.get_by_text("nothing at this address")).to_be_visible()
        go(page, view)
        expect(page.locator("main")).to_contain_text("<img src=")
        expect(page.locator(".loading")).to_have_count(0)
        assert page.locator("main :is(img, script, style, iframe, a:not([href^='#/']))").count() == 0, view

    assert server.tool("trap").count == 0
    assert [url for url in tabs.requested if not url.startswith(api.daemon.url)] == []


def test_the_policy_would_stop_markup_that_got_in(perdure, server, tabs):
    page = tabs.open(Api(perdure, {}))

    refused = page.evaluate(
        """async (trap) => {
          const fails = async (attempt) => { try { await attempt(); return false; } catch { return true; } };
          const load = (tag, keys) => new Promise((onload, onerror) =>
              document.body.append(Object.assign(document.createElement(tag), {onload, onerror}, keys)));
          return Promise.all([
            () => { document.body.innerHTML = "<b>x</b>"; },
            () => load("script", {src: trap}),
            () => load("img", {src: trap}),
            () => load("link", {rel: "stylesheet", href: trap}),
            () => fetch(trap, {mode: "no-cors"}),
          ].map(fails));
        }""",
        server.tool("trap").url,
    )

    assert (refused, server.tool("trap").count) == ([True] * 5, 0)
    assert tabs.faults
    tabs.faults.clear()


def test_an_approver_sees_and_sends_exact_numbers_and_unseen_characters(perdure, server, tabs):
    given = {
        "order": 9007199254740993,
        "to": "ana\u202egro.live\U000e0041",
        "text": "a\r\nb",
        "__proto__": "hidden",
        "sum": 5,
        "note": "pay \u200f1 \u00ad2\u200d3\ufe0f \u2764\ufe0f",
    }
    dag = agent_dag(server, {"send": {"approval": "always"}}, on_interrupt="wait")
    server.model().script(asks(("send", given)), says("Sent."))
    api = Api(perdure, {"refunds": dag})
    api.local.finish("refunds", "r1")
    page = tabs.open(api, "inbox/r1-i1")

    for shown in (
        "9007199254740993",
        r"ana\u{202e}gro.live\u{e0041}",
        "hidden",
        "pay \\u{200f}1 \\u{ad}2\\u{200d}3\\u{fe0f} \u2764\ufe0f",
    ):
        expect(page.get_by_role("region", name="Request").get_by_text(shown, exact=True)).to_be_visible()
    button(page, "Edit arguments").click()
    page.get_by_label("sum").fill("18446744073709551615")
    button(page, "Edit as JSON").click()
    button(page, "Approve with edits").click()

    assert perdure.ended()["state"] == "success"
    assert server.tool("send").arguments == [given | {"sum": 18446744073709551615}]


def test_another_origin_cannot_act_for_a_signed_in_user(perdure, server, tabs):
    api = Api(perdure, {"refunds": refund_dag(server, {"approval": "always"}, on_interrupt="wait")})
    api.local.finish("refunds", "r1")
    page = tabs.open(api, "inbox/r1-i1")
    server.tool("site").always(Reply("<body>Another site</body>", headers={"Content-Type": "text/html"}))
    server.tool("favicon.ico")
    other = page.context.new_page()
    other.goto(server.tool("site").url)
    approve = f"{api.daemon.url}/api/v1/interrupts/r1-i1/approve"

    outcomes = other.evaluate(
        """(approve) => Promise.all([
             {mode: "no-cors", credentials: "include"}, {credentials: "include"}, {headers: {Authorization: "Bearer x"}},
           ].map((how) => fetch(approve, {method: "POST", body: "{}", ...how}).then((reply) => reply.type, () => "refused")))""",
        approve,
    )
    other.evaluate(
        "(src) => new Promise((onload) => document.body.append(Object.assign(document.createElement('iframe'), {src, onload})))",
        page.url,
    )
    assert not other.frames[1].url.startswith(api.daemon.url)
    tabs.faults.clear()  # The browser's word on the frame.
    with other.expect_response(approve) as posted:
        other.evaluate(
            """(action) => document.body.appendChild(Object.assign(document.createElement("form"), {action, method: "POST"})).submit()""",
            approve,
        )

    assert (outcomes, posted.value.status) == (["opaque", "refused", "refused"], 401)
    assert page.context.cookies() == []
    assert (perdure.status()["state"], server.tool("issue_refund").count) == ("waiting", 0)


def test_no_address_acts_by_itself_or_reaches_another_route(perdure, server, tabs):
    api = Api(perdure, {"refunds": refund_dag(server, {"approval": "always"}, on_interrupt="wait")})
    api.local.finish("refunds", "r1")
    before = perdure.json("verify", "r1")
    page = tabs.open(api)

    for view in ("runs/r1?do=cancel", "runs/r1/tasks/settle?do=clear"):
        go(page, view)
        expect(page.get_by_role("dialog")).to_contain_text("withdrawn")
    for view in ("runs/..", "inbox/..%2Ftokens", "runs/%"):
        go(page, view)
        expect(page.get_by_text("Not found")).to_be_visible()

    assert perdure.json("verify", "r1") == before
    assert [url for url in tabs.requested if url.endswith("/tokens")] == []


@pytest.mark.parametrize(
    ("path", "kind"),
    [
        ("/", "text/html"),
        ("/page.js", "text/javascript"),
        ("/page.css", "text/css"),
        ("/icon.svg", "image/svg+xml"),
    ],
)
def test_the_pages_files_and_nothing_else_need_no_token(perdure, path, kind):
    stranger = Api(perdure, {}).stranger

    def ask(method, target):
        with stranger.connect() as connection:
            return connection.send(stranger.head(method, target)).response()

    response = ask("GET", path)
    assert [ask("POST", path).status, ask("GET", f"{path}x").status, ask("GET", f"/x{path}").status] == [
        401
    ] * 3
    if not HAS_PAGE:
        assert "PERDURE_WEB" in response.error["message"]
        return
    assert (response.status, response.headers.get_content_type()) == (200, kind)
    policy = response.headers["Content-Security-Policy"]
    assert policy.startswith("default-src 'none'") and "unsafe" not in policy
