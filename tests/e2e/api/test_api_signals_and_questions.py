"""The routes of signals and questions, and all that a run which waits adds to the API's objects."""

from api import QUICK, Api
from dags import refund_dag
from waiting import eventually

PAID = {
    "params": {"order": "17"},
    "tasks": {"paid": {"wait_for": {"signal": "payment", "key": "{{ params.order }}"}}},
}


def test_a_signal_is_delivered_kept_or_a_duplicate(perdure):
    api = Api(perdure, {"paid": PAID})
    bank = api.caller("trigger", "bank")
    [wait] = bank.finish("paid", "r1").task("paid")["waits"]
    assert (wait["kind"], wait["signal"], wait["key"], wait["until"]) == ("signal", "payment", "17", None)
    assert bank("getJournal", "r1", "paid")["steps"][0]["outcome"] == "waiting"

    receipts = [bank("sendSignal", name="payment", key=17, payload=[n], id=n) for n in (1, 1, 2)]

    assert [(each["state"], each["run_id"]) for each in receipts] == [
        ("delivered", "r1"),
        ("duplicate", None),
        ("kept", None),
    ]
    assert bank.ended("r1").task("paid")["output"] == [1]
    [kept] = bank("listSignals")["signals"]
    assert (kept["key"], kept["payload"], kept["id"], kept["sender"]) == ("17", [2], "2", "bank")
    assert kept["expires_at"] == receipts[2]["expires_at"]


def test_signals_are_listed_in_pages_and_by_name_and_key(perdure):
    api = Api(perdure, {}).local
    for number, (name, key) in enumerate([("a", "x"), ("a", "y"), ("ab", "x"), ("a", "x"), ("a", "")]):
        api("sendSignal", name=name, key=key, payload=number)

    def listed(**query):
        return [
            each["payload"] for page in api.pages("listSignals", limit=1, **query) for each in page["signals"]
        ]

    assert sorted(listed()) == [0, 1, 2, 3, 4]
    assert sorted(listed(name="a")) == [0, 1, 3, 4]
    assert listed(name="a", key="x") == [0, 3]
    api.refusal(400, "listSignals", key="x")
    for wrong in ({"name": "a b"}, {"id": ""}, {"keep": "366d"}, {"keep": "0s"}, {"key": "k" * 1025}):
        api.refusal(400, "sendSignal", **({"name": "a"} | wrong))
    api.refusal(413, "sendSignal", name="a", payload="p" * 2**20)
    assert len(listed()) == 5


def test_an_answer_must_fit_its_schema_and_may_be_null(perdure):
    schema = {"type": ["integer", "null"]}
    served = Api(perdure, {"seats": {"tasks": {"seats": {"ask": {"question": "Seats?", "schema": schema}}}}})
    api = served.caller("admin", "ana")
    asked = api.finish("seats", "r1").interrupt
    assert (asked["kind"], asked["question"], asked["schema"]) == ("question", "Seats?", schema)

    assert "schema" in api.refusal(400, "answerInterrupt", asked["id"], value="many")["message"]
    api.refusal(409, "approveInterrupt", asked["id"])
    api("answerInterrupt", asked["id"], value=None)

    task = api.ended("r1").task("seats")
    assert (task["state"], task["output"]) == ("success", None)
    served.daemon.stop()
    answer = Api(perdure, {}).local("getInterrupt", asked["id"])["answer"]
    assert (answer["resolution"], answer["caller"], answer["value"]) == ("answered", "ana", None)


def test_children_sleeps_keys_and_outputs_are_as_described(perdure):
    parent = {
        "concurrency": {"key": "desk"},
        "output": "{{ tasks.child.output }}",
        "tasks": {"child": {"dag": "paid"}},
    }
    api = Api(perdure, {"parent": parent, "paid": PAID, "nap": {"tasks": {"nap": {"sleep": "3d"}}}}).local
    task = api.finish("parent", "r1").task("child")
    [child] = task["children"]
    api("startRun", dag="parent", run_id="r2")
    api("startRun", dag="nap", run_id="r3")

    assert [(each["kind"], each["dag"], each["run_id"]) for each in task["waits"]] == [
        ("child", "paid", child)
    ]
    assert api("getRun", child)["parent"] == {"run_id": "r1", "task": "child"}
    assert api("getRun", "r2")["concurrency"] == {
        "key": "desk",
        "limit": 1,
        "granted": False,
        "holders": ["r1"],
    }
    journal = api("getJournal", "r1", "child")
    assert journal["steps"][0]["waits_for"] == {"dag": "paid", "params": {}}
    assert journal["effects"][0]["state"] == "in_flight"
    [nap] = eventually(lambda: api("getRun", "r3")["tasks"][0].get("waits"), "the sleep")
    assert nap["kind"] == "sleep" and nap["until"] > nap["since"]
    listed = {run["run_id"]: run for run in api("listRuns")["runs"]}
    assert (listed[child]["parent"], listed["r3"]["in_progress"]) == ({"run_id": "r1"}, True)
    assert api("getLogs", "r1", "child")["entries"]

    api("sendSignal", name="payment", key="17", payload="ok")

    done = eventually(lambda: api("getRun", "r1").get("output"), "the parent's output")
    assert done == api("getRun", "r1")["tasks"][0]["output"]


def test_several_approvals_and_an_edit_are_as_described(perdure, server):
    tool = {"approval": "always", "approvers": ["ana", "bo"], "approvals": 2}
    api = Api(perdure, {"refunds": refund_dag(server, tool, on_interrupt="wait")})
    ana, bo = api.caller("approver", "ana"), api.caller("approver", "bo")
    asked = api.local.finish("refunds", "r1").interrupt
    edited = asked["arguments"] | {"amount": 1}

    [partly] = ana("approveInterrupt", asked["id"], arguments=edited, note="less")["interrupts"]

    assert (asked["approvals_needed"], asked["approvals"]) == (2, [])
    assert [(each["caller"], each["note"]) for each in partly["approvals"]] == [("ana", "less")]
    assert (partly["arguments"], partly["original_arguments"]) == (edited, asked["arguments"])
    bo.refusal(409, "approveInterrupt", asked["id"])
    bo("approveInterrupt", asked["id"], arguments=edited)
    assert api.local.ended("r1")["state"] == "success"
    assert server.tool("issue_refund").arguments == [edited]


def test_a_token_has_the_rights_of_all_its_roles_and_no_others(perdure):
    api = Api(perdure, {"quick": QUICK, "asking": {"tasks": {"ask": {"ask": "Why?"}}}})
    created = api.local("createToken", name="desk", roles=["approver", "trigger", "approver"])
    desk = api.stranger.bearing(created["token"])

    desk("answerInterrupt", desk.finish("asking", "r1").interrupt["id"], value="Because.")

    assert "roles trigger and approver" in desk.refusal(403, "clearRun", "r1")["message"]
    desk.refusal(403, "startRun", file={"path": str(perdure.folder / "own.json"), "document": QUICK})
    assert api.local("listChanges")["changes"][0]["subject"] == "desk=trigger,approver"
    for wrong in ({"roles": []}, {"roles": ["viewer", "boss"]}, {"role": "viewer", "roles": ["admin"]}, {}):
        api.local.refusal(400, "createToken", name="other", **wrong)
    perdure("token", "create", "a", "--role", "trigger,approver")
    perdure("token", "create", "b", "--role", "approver", "--role", "trigger")
    perdure.refusal("token", "create", "c", "--role", "trigger,boss", code=2)
    api.daemon.stop()
    again = Api(perdure, {})
    roles = {"role": "approver", "roles": ["trigger", "approver"]}
    assert again.stranger.bearing(desk.token)("getCaller") == {"name": "desk", **roles}
    assert [each["roles"] for each in perdure.json("token", "list")] == [roles["roles"]] * 3
