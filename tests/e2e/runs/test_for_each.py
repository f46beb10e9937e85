"""One task becomes an instance for each item, with a journal and a ledger of its own."""

import json
import threading
from collections import Counter

import pytest
from dags import posted, posting, ticket_of, tickets_dag
from replies import Reply, provider_error


def refunded(server):
    return sorted(call["order"] for call in server.tool("issue_refund").arguments)


@pytest.mark.parametrize("keys", [{}, {"for_each_key": "{{ item.id }}"}], ids=["by content", "by key"])
def test_each_item_keeps_its_journal_and_ledger_when_the_list_comes_back_reordered(perdure, server, keys):
    a, b, c, d = ({"id": name} for name in "abcd")
    server.tool("tickets").next(Reply([a, b, c]), Reply([d, c, a, b]))
    dag = tickets_dag(
        server, "{{ tasks.tickets.output }}", prompt="{{ item.id }}", depends_on="tickets", **keys
    )
    dag["tasks"]["tickets"] = {"http": server.tool("tickets").url, "output": "json"}
    perdure.serve({"refunds": dag})

    def instances(status):
        return {task["item"]["id"]: task["id"] for task in status["tasks"] if "item" in task}

    before = instances(perdure.trigger("refunds", "--wait"))
    status = perdure.json("clear", "r1", "settle", "--upstream", "--wait")

    assert status.task("settle")["output"] == [f"Refunded {name}." for name in "dcab"]
    assert refunded(server) == ["a", "b", "c", "d"]
    assert len(before) == 3 and before.items() < instances(status).items()
    for name, instance in instances(status).items():
        assert [effect["arguments"] for effect in perdure.journal(instance)["effects"]] == [{"order": name}]


def test_300_results_reach_the_report_whole(perdure, server):
    def result(item):
        return f'{item} "é" {{{{ run.id }}}}\n' + "x" * 2000

    server.tool("work").always(lambda request: Reply(result(request.json["what"])))
    report = {"depends_on": "work", "shell": "cat > ../report", "stdin": "{{ tasks.work.instances }}"}
    work = posting(server, "work", "{{ item }}", for_each=list(range(300)))
    perdure.serve({"night": {"tasks": {"work": work, "report": report}}})

    perdure.trigger("night", "--wait")

    assert json.loads((perdure.folder / "report").read_text()) == [
        {"item": item, "state": "success", "output": result(item), "error": None} for item in range(300)
    ]
    assert sorted(posted(server, "work")) == list(range(300))


def test_one_retry_finishes_a_night_that_an_outage_cut_in_half(perdure, server):
    tickets = [f"T-{number:03}" for number in range(300)]
    dag = tickets_dag(server, tickets, retries=1)
    dag["tasks"]["report"] = posting(server, "report", "{{ tasks.settle.output }}", depends_on="settle")
    answered = Counter()
    mended = threading.Event()
    lock = threading.Lock()

    def provider(usual):
        def reply(request):
            with lock:
                if answered.total() >= 301 and not mended.is_set():  # Odd, so that an instance is half done.
                    return provider_error(503)
                answered[ticket_of(request), request.turn] += 1
            return usual(request)

        return reply

    server.model().reply_to = provider(server.model().reply_to)
    perdure.serve({"refunds": dag})

    night = perdure.trigger("refunds", "--wait", code=1)
    assert night.error("settle")["type"] == "InstancesFailedError"
    assert night.task("settle")["instance_counts"]["failed"] >= 150
    assert any(night.states[f"settle[{order}]"] == "failed" for order in refunded(server))
    assert (night.states["report"], server.tool("report").count) == ("upstream_failed", 0)

    mended.set()
    retried = perdure.json("retry", "--dag", "refunds", "--state", "failed")

    assert [status["run_id"] for status in retried] == ["r1"]
    assert perdure.ended().task("settle")["instance_counts"] == {"success": 300}
    assert answered == {(ticket, turn): 1 for ticket in tickets for turn in (1, 2)}
    assert refunded(server) == tickets
    assert posted(server, "report") == [[f"Refunded {ticket}." for ticket in tickets]]


def test_one_instance_can_be_retried_by_its_name(perdure, server):
    server.tool("work").always(lambda request: Reply("no", 200 if request.json["what"] == "a" else 400))
    dag = {"tasks": {"work": posting(server, "work", "{{ item }}", for_each=["a", "b", "c"])}}
    perdure.run(dag, code=1)
    server.tool("work").always(Reply("yes"))

    status = perdure.json("retry", "r1", "work[b]", code=1)

    assert status.states == {
        "work": "failed",
        "work[a]": "success",
        "work[b]": "success",
        "work[c]": "failed",
    }
    assert sorted(posted(server, "work")) == ["a", "b", "b", "c"]


def test_two_items_with_one_key_fail_the_task_before_anything_is_sent(perdure, server):
    work = posting(server, "work", for_each=[{"id": 1}, {"id": 2}, {"id": 1}], for_each_key="{{ item.id }}")

    status = perdure.run({"tasks": {"work": work}}, code=1)

    assert "items 1 and 3" in status.error("work")["message"]
    assert server.requests == []
