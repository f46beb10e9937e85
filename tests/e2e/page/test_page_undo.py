"""The web page shows checks and undos."""

from api import Api
from browser import button, go, link, node, shown_state, step
from playwright.sync_api import expect
from replies import Reply
from shop import Shop


def test_a_check_and_an_undo_are_shown_and_the_undo_is_answered(perdure, server, tabs):
    shop = Shop(server)
    tasks = {
        "charge": shop.task("charge", check=shop.check(), undo=shop.undo("charge", approval="always")),
        "mail": shop.task("mail", undone=False, depends_on="charge"),
        "ship": {"shell": "exit 1", "depends_on": "mail"},
    }
    shop.tool("charge").next(shop.commit_then(Reply("it broke", 500)))
    api = Api(perdure, {"order": {"on_failure": "undo", "tasks": tasks}})
    api.local.finish("order", "r1")
    page = tabs.open(api, "runs/r1")
    undo = page.get_by_role("region", name="Undo")
    request = page.get_by_role("region", name="Request")

    expect(undo).to_contain_text("This run is being undone, and waits")
    expect(link(page, "Retry").or_(link(page, "Clear"))).to_have_count(0)
    link(page, "Review").click()
    expect(request).to_contain_text("The undo has a question about mail")
    request.get_by_role("radio", name="keep").check()
    button(request, "Answer").click()
    expect(request).to_contain_text("Answered by")
    go(page, f"inbox/{api.local.ended('r1').interrupt['id']}")
    expect(request).to_contain_text("May charge be undone?")
    button(request, "Approve").click()
    expect(request).to_contain_text("Approved by")

    go(page, "runs/r1")
    expect(shown_state(page)).to_have_text("failed")
    for told in ("some effects stand", "charge, step 1 of charge: undone", "mail, step 1 of mail: kept"):
        expect(undo).to_contain_text(told)
    assert shop.log == ["charge 1", "mail 1", "undo charge 1"]
    node(page, "@undo").click()
    expect(step(page, 1)).to_contain_text("question about its undo")
    expect(step(page, 2)).to_contain_text("approval of its undo")
    expect(step(page, 3)).to_contain_text("undo_charge/1")
    expect(page.get_by_role("link", name="Clear")).to_have_count(0)

    go(page, "runs/r1/tasks/charge?view=transcript")
    expect(step(page, 2)).to_contain_text("it ran")
    expect(step(page, 2)).to_contain_text('status 200: [{"id": 1}]')
    go(page, "runs/r1/tasks/charge?view=effects")
    expect(page.get_by_role("list", name="Effects")).to_contain_text("undone")
    go(page, "runs/r1?do=retry")
    expect(page.get_by_role("region", name="Dry run")).to_contain_text("It was taken back")
