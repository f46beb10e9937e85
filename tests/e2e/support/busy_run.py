"""A run with every kind of step, and what must hold of it after its engine has died."""

from dags import add_specialist, agent_dag
from replies import asks, says

ONCE = ("issue_refund", "send_email", "archive")
REQUESTS = 12  # In a run of `busy_dag` that nothing disturbs.


def busy_dag(server):
    """Every kind of step: reads, parallel effects, an inner agent, and a plain task with an effect."""
    tools = {
        "lookup": {"effect": "read"},
        "issue_refund": {},
        "send_email": {},
        "tag": {"effect": "idempotent"},
    }
    dag = agent_dag(server, tools)
    add_specialist(server, dag, "send_email")
    dag["tasks"]["archive"] = {
        "depends_on": "settle",
        "http": {"url": server.tool("archive").url, "body": {"said": "{{ tasks.settle.output }}"}},
        "effect": "once",
    }
    server.model().script(
        asks(("lookup", {})),
        asks(("issue_refund", {"order": 1}), ("issue_refund", {"order": 2}), ("tag", {})),
        asks(("specialist", {"input": "Tell the customer."})),
        says("Done."),
    )
    server.model("inner").script(asks(("send_email", {})), says("Sent."))
    return dag


def recorded_requests(perdure):
    """The turns and reads whose answers the journal holds, as `asked` names them."""
    journal = perdure.json("journal", "r1", "settle", code=None)
    return {
        (step["name"], int(step["path"].split(".")[-1]) if step["kind"] == "model" else None)
        for step in journal.get("steps", [])
        if step["outcome"] == "succeeded" and step["name"] in ("main", "inner", "lookup", "tag")
    }


def asked(request):
    return request.endpoint, request.turn if request.endpoint in ("main", "inner") else None


def settle_truthfully(perdure, server, interrupt):
    assert interrupt["kind"] == "outcome_unknown" and interrupt["tool"] in ONCE
    tool = server.tool(interrupt["tool"])
    sent = [each for each in tool.requests if tool.name == "archive" or each.json == interrupt["arguments"]]
    verdict = ["--ran", "--output", f"{tool.name} did {sent[0].body.decode()}"] if sent else ["--not-ran"]
    return perdure.json("resolve", interrupt["id"], *verdict, code=None)


def recover_and_check(perdure, server):
    """Returns the tools whose outcome was unknown."""
    server.settle()
    before = list(server.requests)
    recorded = recorded_requests(perdure)
    status = perdure.json("resume", "r1", code=None)
    if "error" in status:
        assert (status["error"]["type"], before) == ("NotFoundError", [])
        status = perdure.json("run", "dag.json", "--run-id", "r1")
    unknown = [interrupt["tool"] for interrupt in status["interrupts"]]
    for interrupt in status["interrupts"]:
        status = settle_truthfully(perdure, server, interrupt)

    assert status.states == {"settle": "success", "archive": "success"}
    assert sorted(each["order"] for each in server.tool("issue_refund").arguments) == [1, 2]
    assert (server.tool("send_email").count, server.tool("archive").arguments) == (1, [{"said": "Done."}])
    assert len(set(server.tool("tag").keys)) == 1
    repeated = {asked(request) for request in server.requests[len(before) :]}
    assert not repeated & recorded
    # Whatever the journal claims, a request proves that the answers it depends on had been recorded.
    proven = {asked(request) for request in before[:-1] if request.endpoint in ("main", "inner", "lookup")}
    assert not repeated & proven
    assert server.model().requests[-1].results == [
        "lookup did {}",
        'issue_refund did {"order":1}',
        'issue_refund did {"order":2}',
        "tag did {}",
        "Sent.",
    ]
    return unknown
