"""How an undo goes through child runs."""

import pytest
from postgres import on_both_stores
from undoing import REFUSED, UNDONE
from waiting import eventually
from waits import follow, save


def parent_dag(shop):
    tasks = {
        "charge": shop.task("charge"),
        "vendor": {"dag": "vendor", "depends_on": "charge"},
        "ship": shop.task("ship", undone=False, depends_on="vendor"),
    }
    shop.tool("ship").next(REFUSED)
    return {"on_failure": "undo", "tasks": tasks}


@on_both_stores
@pytest.mark.parametrize("served", [False, True], ids=["alone", "served"])
def test_a_child_run_is_undone_and_found_again_with_what_it_kept(perdure, shop, served):
    child = {"mail": shop.task("mail", undo="keep"), "reserve": shop.task("reserve", depends_on="mail")}
    save(perdure, served, order=parent_dag(shop), vendor={"tasks": child})

    failed = follow(perdure, "order", code=1)
    assert shop.log == ["charge 1", "mail 1", "reserve 1", "undo reserve 1", "undo charge 1"]
    assert perdure.status(failed.task("vendor")["children"][0])["state"] == "cancelled"
    shop.tool("ship").next(REFUSED)
    perdure("retry", "r1", "--wait", code=1)
    assert shop.standing == ["mail 1"]
    perdure("retry", "r1", "--wait")

    assert (shop.standing, len(perdure.runs())) == (["mail 1", "charge 3", "reserve 3", "ship 1"], 2)


def test_a_question_in_a_child_holds_up_its_parents_undo(perdure, shop):
    save(perdure, True, order=parent_dag(shop), vendor={"tasks": {"mail": shop.task("mail", undone=False)}})
    perdure.trigger("order")
    asked = eventually(lambda: perdure.json("inbox"), "the question")[0]

    perdure("answer", asked["id"], "--value", "stop")

    waiting = eventually(lambda: perdure.status()["interrupts"], "the parent's question")[0]
    assert "The undo of task vendor failed" in waiting["question"] and shop.standing == ["charge 1", "mail 1"]
    assert "undo it from there" in perdure.refusal("undo", asked["run_id"])["message"]
    perdure("answer", waiting["id"], "--value", "retry")
    again = eventually(
        lambda: [each for each in perdure.json("inbox") if each["run_id"] != "r1"], "a question"
    )
    perdure("answer", again[0]["id"], "--value", "keep")
    assert (perdure.ended()["undo"]["state"], shop.standing) == ("done", ["mail 1"])


def test_a_child_whose_undo_stopped_halfway_runs_again_in_a_retry(perdure, shop):
    child = {"mail": shop.task("mail", undone=False), "reserve": shop.task("reserve", depends_on="mail")}
    save(perdure, True, order=parent_dag(shop), vendor={"tasks": child})
    perdure.trigger("order")
    [question] = eventually(lambda: perdure.json("inbox"), "the question")
    perdure("answer", question["id"], "--value", "stop", code=None)
    asked = eventually(lambda: perdure.status()["interrupts"], "the parent's question")[0]
    assert asked["schema"]["enum"] == ["retry", "keep", "stop"]
    perdure("answer", asked["id"], "--value", "keep", "--wait", code=1)

    perdure("retry", "r1", "--wait")

    assert shop.standing == ["mail 1", "charge 2", "reserve 2", "ship 1"]


def test_a_child_that_has_given_its_output_does_not_undo_itself(perdure, shop):
    child = {"reserve": shop.task("reserve"), "once": {"shell": "mkdir once", "depends_on": "reserve"}}
    save(
        perdure,
        False,
        order={"tasks": {"vendor": {"dag": "vendor"}}},
        vendor={"on_failure": "undo", "tasks": child},
    )
    [run] = follow(perdure, "order").task("vendor")["children"]

    perdure("clear", run, "once", code=1)

    assert "undo it from there" in perdure.refusal("undo", run)["message"]
    assert shop.standing == ["reserve 1"]


def test_a_child_that_fails_after_its_parent_was_cleared_is_undone_in_its_turn(perdure, shop):
    child = {"charge": shop.task("charge"), "once": {"shell": "mkdir once", "depends_on": "charge"}}
    tasks = {"vendor": {"dag": "vendor"}, "reserve": shop.task("reserve", depends_on="vendor")}
    save(
        perdure,
        False,
        order={"on_failure": "undo", "tasks": tasks},
        vendor={"on_failure": "undo", "tasks": child},
    )
    follow(perdure, "order")

    perdure("clear", "r1", code=1)

    assert shop.log == UNDONE


def test_a_child_that_was_cleared_keeps_its_place_in_the_order(perdure, shop):
    tasks = {"vendor": {"dag": "vendor"}, "reserve": shop.task("reserve", depends_on="vendor")}
    save(perdure, False, order={"tasks": tasks}, vendor={"tasks": {"charge": shop.task("charge")}})
    follow(perdure, "order")
    perdure("clear", "r1")

    perdure("undo", "r1")

    assert shop.log == UNDONE
