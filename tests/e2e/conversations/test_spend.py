"""Budgets, rates and the report of usage."""

import shutil
import threading
import time
from datetime import UTC, datetime

import pytest
from api import Api
from chatting import chat_model, desk_dag, obey, params
from hosted import BARE, gateway_dag, script_task
from postgres import on_both_stores
from replies import HANG_UP, provider_error, says
from waiting import eventually
from waits import kill_and_serve, short_lease

# Each answer has 3 tokens of output, which is its cap too, and so costs 3.
PRICED = {"price": {"input": 0, "output": 1_000_000}, "settings": {"max_tokens": 3}}


def budgeted(server, cost, budget=None, model=None, **task_keys):
    dag = desk_dag(server, **task_keys)
    dag["models"]["main"] |= PRICED | (model or {})
    return dag | {"budgets": {"cap": {"cost": cost, "per": "month", **(budget or {})}}}


class Crowd:
    """Keeps each request for a moment, and notes when it came and how many were there at once."""

    def __init__(self, server, seconds):
        self.times, self.most, self._now, self._seconds, self._lock = [], 0, 0, seconds, threading.Lock()
        chat_model(server).always(self)

    def __call__(self, request):
        with self._lock:
            self.times.append(time.monotonic())
            self._now += 1
            self.most = max(self.most, self._now)
        time.sleep(self._seconds)
        with self._lock:
            self._now -= 1
        return obey(request)


def start_on_each(cluster, perdure, dag, count):
    cluster.write(desk=dag)
    machines = cluster.start_three()
    for number in range(count):
        machines[number % 3].api("startRun", dag="desk", run_id=f"r{number}")
    return [perdure.ended(f"r{number}")["state"] for number in range(count)]


@on_both_stores
def test_twenty_at_once_cannot_pass_a_budget_for_three(perdure, server):
    dag = budgeted(server, 10, for_each=list(range(20)))
    Crowd(server, 0.1)

    status = perdure.run(dag, code=1)

    assert chat_model(server).count == 3
    errors = [task["error"] for task in status["tasks"] if task.get("parent") and task["error"]]
    assert [error["type"] for error in errors] == ["BudgetSpentError"] * 17
    assert "has spent 9 of its 10" in errors[0]["message"]
    [budget] = perdure.json("budgets")
    assert (budget["spent"], budget["reserved"], budget["cost"]) == (9, 0, 10)


def test_a_budget_holds_across_daemons(cluster, perdure, server):
    dag = budgeted(server, 10)
    Crowd(server, 0.2)
    assert start_on_each(cluster, perdure, dag, 12).count("success") == chat_model(server).count == 3


def test_a_request_that_only_reservations_block_waits(perdure, server):
    dag = budgeted(server, 100, model={"settings": {"max_tokens": 60}}, for_each=list(range(5)))
    crowd = Crowd(server, 0.05)
    perdure.run(dag)
    assert (len(crowd.times), crowd.most) == (5, 1)


def test_each_key_has_its_own_and_a_raised_budget_lets_the_task_go_on(perdure, server):
    by = {"by": "{{ params.customer }}"}
    perdure.run(budgeted(server, 4, by), *params("refund 17"), code=1)
    perdure.run(budgeted(server, 4, by), *params("hi", "bob"), run="r2")
    assert {each["key"]: each["spent"] for each in perdure.json("budgets")} == {"ada": 3, "bob": 3}

    perdure.clear(budgeted(server, 6, by), "settle")

    assert (chat_model(server).count, server.tool("issue_refund").count) == (3, 1)


def test_an_included_budget_is_one_for_all_dags(perdure, server):
    dag = budgeted(server, 4)
    dag["include"] = perdure.write({"budgets": dag.pop("budgets")}, "shared.json")
    perdure.run(dag)
    assert perdure.run(dag | {"id": "other"}, run="r2", code=1).error("settle")["type"] == "BudgetSpentError"
    assert perdure.json("retry", "r2", code=1).error("settle")["type"] == "BudgetSpentError"
    assert "(shared)" in perdure("budgets").out


@on_both_stores
def test_what_a_killed_process_had_out_counts_as_spent(perdure, server):
    daemon = perdure.serve({"desk": budgeted(server, 5)}, *short_lease(perdure))
    hold = chat_model(server).hold_next()
    perdure.trigger("desk")
    hold.wait()
    kill_and_serve(perdure, daemon)
    assert perdure.ended().error("settle")["type"] == "BudgetSpentError" and chat_model(server).count == 1


@pytest.mark.parametrize(("failure", "spent"), [(provider_error(503), 3), (HANG_UP, 6)])
def test_a_try_that_may_have_been_billed_counts(perdure, server, failure, spent):
    dag = budgeted(server, 10, model={"request_retries": 1})
    chat_model(server).next(failure)
    perdure.run(dag)
    assert perdure.json("budgets")[0]["spent"] == spent


@on_both_stores
def test_a_task_can_wait_for_the_next_period_and_be_cancelled_there(perdure, server):
    daemon = perdure.serve({"desk": budgeted(server, 4, {"on_spent": "wait"})}, *short_lease(perdure))
    perdure.trigger("desk", *params("refund 17"))
    perdure.wait_until("settle", "up_for_retry")
    kill_and_serve(perdure, daemon)

    until = perdure.json("budgets")[0]["until"]
    assert "-01T00:00:00" in until and until[:19] in perdure.status().task("settle")["reason"]
    perdure("cancel", "r1")
    assert perdure.ended()["state"] == "cancelled" and chat_model(server).count == 1


def test_a_cancel_takes_a_request_out_of_its_line(perdure, server):
    perdure.serve({"desk": budgeted(server, 7, model={"settings": {"max_tokens": 4}})})
    hold = chat_model(server).hold_next()
    perdure.trigger("desk")
    hold.wait()
    for run in ("r2", "r3"):
        perdure.trigger("desk", run=run)
        perdure.wait_until("settle", "running", run)

    perdure("cancel", "r2")

    assert perdure.ended("r2")["state"] == "cancelled"
    hold.release()
    assert perdure.ended("r3")["state"] == "success" and chat_model(server).count == 2


@pytest.mark.parametrize(
    ("lacks", "words"), [("price", 'has no "price"'), ("settings", "no cap on its output")]
)
def test_a_budget_needs_a_price_and_a_cap(perdure, server, lacks, words):
    dag = budgeted(server, 10)
    del dag["models"]["main"][lacks]
    dag["models"]["main"].setdefault("settings", {"max_output_tokens": 3})  # Another API's.
    assert words in perdure("validate", perdure.write(dag), code=2).err


def test_a_budget_holds_for_a_process_that_ignores_the_refusal(perdure, server):
    server.tool("provider").always(says("Hello."))
    task = script_task(server, BARE + "for n in range(5): say(str(n))")
    dag = gateway_dag(server, task, **PRICED) | {"budgets": {"cap": {"cost": 7, "per": "month"}}}
    assert perdure.run(dag, code=1).error("settle")["type"] == "BudgetSpentError"
    assert server.tool("provider").count == 2


def test_a_rate_holds_across_daemons(cluster, perdure, server):
    dag = desk_dag(server)
    dag["models"]["main"]["rate"] = {"requests": 3, "per": "2s"}
    crowd = Crowd(server, 0)
    assert set(start_on_each(cluster, perdure, dag, 7)) == {"success"}
    assert crowd.times[3] - crowd.times[0] > 1 and crowd.times[6] - crowd.times[0] > 3


def test_max_concurrency_holds_across_daemons(cluster, perdure, server):
    dag = desk_dag(server)
    dag["models"]["main"]["max_concurrency"] = 2
    crowd = Crowd(server, 0.3)
    assert set(start_on_each(cluster, perdure, dag, 9)) == {"success"} and crowd.most <= 2


@on_both_stores
def test_a_rate_of_tokens_holds_across_processes(perdure, server):
    dag = desk_dag(server)
    dag["models"]["main"] |= {"rate": {"tokens": 1000, "per": "1h"}, "settings": {"max_tokens": 900}}
    answer = says("Long.")
    answer.body["usage"]["completion_tokens"] = 800
    chat_model(server).next(says("Short."), answer)
    for run in ("short", "long"):
        perdure.run(dag, run=run)

    dag["tasks"]["settle"]["timeout"] = "1s"
    assert perdure.run(dag, code=1).error("settle")["type"] == "TimeoutError"
    assert chat_model(server).count == 2


@on_both_stores
def test_usage_survives_a_purge_and_gives_a_model_one_name(perdure, server):
    dag = desk_dag(server)
    dag["models"]["main"] |= PRICED
    api = Api(
        perdure, {"desk": dag, "own": gateway_dag(server, script_task(server, BARE + "say('hi')"), **PRICED)}
    )
    api.local.finish("desk", "r1", params={"text": "refund 17"})
    api.local.finish("own", "r2")
    perdure("purge", "r1")

    [row] = api.local("getUsage", by="model")["usage"]

    assert (row["model"], row["model_calls"], row["input_tokens"], row["cost"]) == ("m", 3, 30, 9)
    rows = perdure.json("usage", "--since", "7d", "--by", "dag,model,day")["usage"]
    assert [(row["dag"], row["cost"]) for row in rows] == [("desk", 6), ("own", 3)]
    assert rows[0]["day"] <= f"{datetime.now(UTC):%F}" and "total" in perdure("usage").out
    assert (
        perdure.json("usage", "--since", "2999-01-01")["usage"] == api.local("listBudgets")["budgets"] == []
    )
    assert b'perdure_usage_cost_total{dag="desk",model="m"} 6' in api.local.request("getMetrics").body


def test_a_restore_keeps_what_was_spent(perdure, server):
    perdure.run(budgeted(server, 4))
    perdure("backup", "saved")
    shutil.rmtree(perdure.data)
    perdure("restore", "saved")
    assert perdure.run(budgeted(server, 4), run="r2", code=1).error("settle")["type"] == "BudgetSpentError"
    assert perdure.json("usage")["total"]["cost"] == 3


@pytest.mark.parametrize("limit", [{"rate": {"requests": 1, "per": "1h"}}, {"max_concurrency": 1}], ids=str)
def test_requests_that_wait_for_their_model_reserve_nothing_and_say_that_they_wait(perdure, server, limit):
    perdure.serve({"desk": budgeted(server, 30, model=limit, for_each=["a", "b", "c"])})
    hold = chat_model(server).hold_next()
    perdure.trigger("desk")
    hold.wait()
    eventually(
        lambda: f"model's `{next(iter(limit))}`" in perdure("logs", "r1", "settle[c]").out,
        "the log to say so",
    )
    assert perdure.json("budgets")[0]["reserved"] == 3


def test_a_rate_holds_after_the_providers_own_pause(perdure, server):
    dag = desk_dag(server, for_each=list(range(4)))
    dag["models"]["main"] |= {"rate": {"requests": 1, "per": "500ms"}, "request_retries": 1}
    crowd = Crowd(server, 0)
    chat_model(server).next(provider_error(429, headers={"Retry-After": "2"}))
    perdure.run(dag)
    assert crowd.times[-1] - crowd.times[0] > 0.75


def test_a_rate_holds_for_requests_that_have_waited_for_a_budget(perdure, server):
    dag = budgeted(server, 100, model={"rate": {"requests": 1, "per": "500ms"}})
    dag["models"]["large"] = dag["models"]["main"] | {"name": "large", "settings": {"max_tokens": 99}}
    dag["agents"]["large"] = {"model": "large"}
    perdure.serve(
        {
            "desk": dag
            | {
                "params": {"text": "hi", "large": False},
                "tasks": {
                    "large": {"agent": "large", "prompt": "Go.", "when": "params.large"},
                    "small": {
                        "agent": "support",
                        "prompt": "Go.",
                        "for_each": [1, 2, 3],
                        "when": "not params.large",
                    },
                },
            }
        }
    )
    crowd, hold = Crowd(server, 0), chat_model(server).hold_next()
    perdure.trigger("desk", "--param", "large=true", run="large")
    hold.wait()
    perdure.trigger("desk")
    eventually(
        lambda: "reserved the rest" in perdure("logs", "r1", "small[3]", code=None).out, "all three to wait"
    )

    hold.release()

    assert perdure.ended()["state"] == "success" and crowd.times[-1] - crowd.times[1] > 0.5


def test_a_linked_image_is_reserved_for_and_a_process_without_retries_does_not_wait(perdure, server):
    server.tool("provider").always(says("Hello."))
    image = {"type": "image_url", "image_url": {"url": server.tool("unused").url}}
    task = script_task(server, BARE + f"ask({{'messages': [{{'role': 'user', 'content': [{image}]}}]}})")
    dag = gateway_dag(server, task, **PRICED | {"price": {"input": 1_000_000, "output": 0}})
    dag["budgets"] = {"cap": {"cost": 50_500, "per": "month", "on_spent": "wait"}}
    server.tool("provider").next(HANG_UP)
    perdure.run(dag, run="lost", code=None)

    assert perdure.run(dag, code=1).error("settle")["type"] == "BudgetSpentError"
    assert server.tool("provider").count == 1
