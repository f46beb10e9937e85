"""An undone call is never replayed or reused, and nothing overtakes it when it is made again."""

import pytest
from dags import agent_dag, noting
from postgres import on_both_stores
from replies import Reply, asks, says

REFUSED = Reply("out of stock", 422)


def order_dag(shop):
    shop.tool("ship").next(REFUSED)
    tasks = {
        "charge": shop.task("charge"),
        "between": noting("between", "echo kept", depends_on="charge"),
        "receipt": {"value": "charge {{ tasks.charge.output.id }}", "depends_on": "between"},
        "ship": shop.task("ship", "{{ tasks.receipt.output }}", undone=False, depends_on="receipt"),
    }
    return {"on_failure": "undo", "tasks": tasks}


@on_both_stores
@pytest.mark.parametrize(
    "command", [["retry", "r1"], ["clear", "r1", "--only-failed"]], ids=["retry", "clear"]
)
def test_it_runs_again_with_the_tasks_that_used_its_result(perdure, shop, command):
    perdure.run(order_dag(shop), code=1)
    planned = {task["id"]: task for task in perdure.json(*command, "--dry-run")["tasks"]}
    assert (set(planned), planned["charge"]["effects"][0]["fate"]) == (
        {"charge", "receipt", "ship"},
        "undone",
    )
    assert "read what was undone" in planned["receipt"]["reasons"][0]

    ended = perdure.json(*command)

    assert (shop.standing, shop.tool("ship").arguments[-1]) == (["charge 2", "ship 1"], {"for": "charge 2"})
    assert (len(set(shop.tool("charge").keys)), perdure.lines("ran")) == (2, ["between"])
    assert (ended.task("between")["output"], "undo" in ended, "@undo" in ended.states) == (
        "kept",
        False,
        False,
    )


def test_nothing_ships_if_the_charge_fails_the_second_time(perdure, shop):
    dag = order_dag(shop)
    dag["tasks"]["ship"] = shop.task("ship", undone=False, depends_on="between")
    perdure.run(dag, code=1)
    shop.tool("charge").next(Reply("declined", 402))

    assert perdure.json("retry", "r1", code=1).states["ship"] == "upstream_failed"
    assert shop.standing == []
    perdure("retry", "r1")
    assert (shop.standing, perdure.lines("ran")) == (["charge 2", "ship 1"], ["between"])


def test_a_task_that_is_undone_while_it_waits_to_succeed_again_runs_again(perdure, shop):
    tasks = {"charge": shop.task("charge"), "reserve": shop.task("reserve", depends_on="charge")}
    perdure.run({"on_failure": "undo", "tasks": tasks})
    perdure("undo", "r1", "charge")
    shop.tool("charge").next(Reply("declined", 402))
    perdure("retry", "r1", code=1)
    assert shop.standing == []

    perdure("retry", "r1")

    assert shop.standing == ["charge 2", "reserve 2"]


@pytest.mark.parametrize(
    "command",
    [
        ["retry", "r1", "ship"],
        ["clear", "r1", "ship"],
        ["clear", "r1", "between"],
        ["mark", "r1", "ship", "success"],
    ],
)
def test_a_task_below_an_undone_one_cannot_go_alone(perdure, shop, command):
    perdure.run(order_dag(shop), code=1)

    assert "comes after task charge, which was undone" in perdure.refusal(*command)["message"]


def test_the_undo_task_is_not_for_retry_clear_or_mark(perdure, shop):
    dag = order_dag(shop)
    perdure.run(dag, code=1)

    for command in (["retry"], ["clear"], ["undo"], ["mark", "failed"]):
        assert (
            "perdure undo r1" in perdure.refusal(command[0], "r1", "@undo", *command[1:], code=2)["message"]
        )
    dag["tasks"]["new"] = {"value": 1}
    assert perdure.clear(dag)["state"] == "success"


@on_both_stores
def test_an_agent_pays_only_for_the_answers_that_a_new_result_changes(perdure, shop):
    model = shop.server.model()
    model.script(asks(("mail", {})), asks(("refund", {})), says("Refunded."))
    tools = {"mail": shop.call("mail", undo="keep"), "refund": shop.call("refund", approval="always")}
    asked = perdure.run(agent_dag(shop.server, tools), code=1).interrupt
    perdure("approve", asked["id"])
    assert perdure.json("undo", "r1")["state"] == "cancelled"

    asked = perdure.json("retry", "r1", code=1).interrupt
    perdure("approve", asked["id"])

    assert (shop.standing, model.turns) == (["mail 1", "refund 2"], [1, 2, 3, 3])
    assert model.requests[-1].results[-1] == '{"id": 2}'


def test_a_clear_does_not_reuse_an_undone_call(perdure, shop):
    shop.server.model().script(asks(("refund", {})), says("Refunded."))
    perdure.run(agent_dag(shop.server, {"refund": shop.call("refund")}))
    perdure("undo", "r1")

    perdure("clear", "r1", "settle", "--from-step", "1")

    assert shop.standing == ["refund 2"]


def test_a_task_that_took_the_result_by_its_key_runs_again_too(perdure, shop):
    shop.server.model().script(asks(("refund", {"order": "17"})), says("Refunded."))
    dag = agent_dag(shop.server, {"refund": shop.call("refund", key="{{ args.order }}")})
    dag["tasks"]["again"] = dag["tasks"]["settle"] | {"depends_on": "settle"}
    perdure.run(dag)

    assert perdure.json("undo", "r1", "settle").states["again"] == "cancelled"
    perdure("retry", "r1")

    assert (shop.standing, shop.server.model().requests[-1].results) == (["refund 2"], ['{"id": 2}'])


def test_one_instance_is_undone_and_made_again_alone(perdure, shop):
    tasks = {
        "charge": shop.task("charge", "{{ item }}", for_each=["a", "b"], for_each_key="{{ item }}"),
        "sum": {"value": "{{ tasks.charge.output }}", "depends_on": "charge"},
    }
    perdure.run({"max_active_tasks": 1, "tasks": tasks})

    perdure("undo", "r1", "charge[a]")
    ended = perdure.json("retry", "r1")

    assert (shop.standing, ended.task("sum")["output"]) == (["charge 2", "charge 3"], [{"id": 3}, {"id": 2}])


@pytest.mark.parametrize(
    ("mark", "shipped"), [(["failed"], "charge 2"), (["success", "--output", '{"id": 7}'], "charge 7")]
)
def test_what_read_an_undone_task_runs_again_after_that_is_marked(perdure, shop, mark, shipped):
    perdure.run(order_dag(shop) | {"on_failure": None}, code=1)
    perdure("undo", "r1")
    perdure("mark", "r1", "charge", *mark, code=1)

    perdure("retry", "r1")

    assert shop.tool("ship").arguments[-1] == {"for": shipped}


def test_a_clear_brings_in_no_new_task_past_an_undone_one(perdure, shop):
    tasks = {
        "charge": shop.task("charge"),
        "between": {"value": 1, "depends_on": "charge"},
        "other": {"value": 1},
    }
    perdure.run({"tasks": tasks})
    perdure("undo", "r1")
    tasks["ship"] = shop.task("ship", depends_on="between")
    tasks["other"]["depends_on"] = "ship"
    perdure.write({"tasks": tasks})

    assert "task charge was undone" in perdure.refusal("clear", "r1", "other")["message"]


def test_a_run_is_no_success_while_a_task_of_it_is_undone(perdure, shop):
    charge = shop.task("charge", allow_failure=True, check=shop.check())
    shop.tool("charge").next(shop.commit_then(Reply("conflict", 409)))
    perdure.run({"tasks": {"charge": charge, "other": {"value": 1}}})
    perdure("undo", "r1")

    assert perdure.json("clear", "r1", "other", code=1)["state"] == "cancelled"
