"""docs/openapi.json describes the server: its routes, and every shape that they answer with."""

import re

import pytest
from api import QUICK, Api, Client
from api_requests import Stage
from api_spec import OPERATIONS, PROJECT, SPEC, SPEC_BYTES, Response, check_value
from dags import add_specialist, refund_dag
from jsonschema import ValidationError
from openapi_spec_validator import OpenAPIV31SpecValidator
from replies import HANG_UP, asks, says


def test_the_file_is_valid_openapi():
    assert [error.message for error in OpenAPIV31SpecValidator(SPEC).iter_errors()] == []


def test_every_component_is_used_and_every_object_is_closed():
    text = SPEC_BYTES.decode()
    for section in ("schemas", "parameters"):
        assert [name for name in SPEC["components"][section] if f'/{section}/{name}"' not in text] == []
    objects = [schema for schema in SPEC["components"]["schemas"].values() if "properties" in schema]
    assert {schema.get("additionalProperties") for schema in objects} == {False}


def test_the_routers_routes_and_roles_are_the_files():
    source = (PROJECT / "scheduler" / "api" / "router.cpp").read_text()
    routes = re.findall(r'\{\s*"([A-Z]+)",\s*"(/[^"]*)",\s*(?:Role::)?k(\w+)', source)

    assert sorted((method, path, role.lower()) for method, path, role in routes) == sorted(
        (each.method, each.path, each.role or "viewer") for each in OPERATIONS.values()
    )


def test_the_served_document_is_the_file(perdure):
    assert Api(perdure, {}).caller("viewer").request("getOpenApi").body == SPEC_BYTES


def test_every_operation_succeeds_on_the_socket_without_a_token(perdure, server):
    stage = Stage(perdure, server)

    for name in OPERATIONS:
        stage.prepare(name).succeeds(stage.local)

    stage.daemon.stop()


def test_a_response_that_strays_from_the_file_is_noticed(perdure):
    good = Api(perdure, {"quick": QUICK}).local.request("startRun", dag="quick")

    for old, new in [(b'"active"', b'"extra":1,"active"'), (b'"attempts":', b'"attempts":-1,"usage":')]:
        with pytest.raises(ValidationError):
            OPERATIONS["startRun"].check(Response(201, good.headers, good.body.replace(old, new)))
    with pytest.raises(ValidationError):
        check_value({"$ref": "#/components/schemas/Run"}, good.json | {"created_at": "yesterday"})
    with pytest.raises(AssertionError):
        OPERATIONS["startRun"].check(Response(202, good.headers, good.body))


def test_what_does_not_exist_is_not_found(perdure, server):
    stage = Stage(perdure, server)
    named = [name for name, each in OPERATIONS.items() if each.parameters("path") and name != "sizePool"]

    for call in stage.prepare_all(named):
        for place in range(len(call.ids)):
            for missing in ("missing", "missing-i1", "../done", "\0", "é" * 2000):
                ids = (*call.ids[:place], missing, *call.ids[place + 1 :])
                stage.local.refusal(404, call.name, *ids, **call.inputs)
    assert '"quick"' in stage.local.refusal(404, "startRun", dag="quack")["message"]


def test_what_the_present_state_forbids_is_a_conflict(perdure, server):
    stage = Stage(perdure, server)
    api = stage.local
    answered, token = stage.prepare_all(["resolveInterrupt", "createToken"])

    api.refusal(409, "startRun", dag="failing", run_id="done")
    api.refusal(409, "cancelRun", "done")
    assert api.refusal(409, "retryRun", "done")["type"] == "NoMatchingTaskError"
    api.refusal(409, "markTask", "done", "greet", state="success")
    api.refusal(409, "backfillDag", "quick", **{"from": "2020-01-01", "to": "2020-01-02"})
    for call in (answered, token):
        call.succeeds(api)
        call.is_refused(409, api)


def test_an_agents_journal_and_forecasts_are_as_described(perdure, server):
    dag = refund_dag(server)
    add_specialist(server, dag, "lookup_order")
    server.model().script(
        asks(("specialist", {"input": "17"})),
        asks(("issue_refund", {"order": "17", "amount": 8})),
        says("Done."),
    )
    server.model("inner").script(asks(("lookup_order", {})), says("Found."))
    server.tool("issue_refund").next(HANG_UP)
    api = Api(perdure, {"refunds": dag}).local

    interrupt = api.finish("refunds", "r1").interrupt
    assert api("listInterrupts")["interrupts"] == [interrupt]
    assert api("clearRun", "r1", dry_run=True)["tasks"][0]["effects"][0]["fate"] == "held"
    api("resolveInterrupt", interrupt["id"], outcome="ran", output="paid", note="seen", by="Ann")
    assert api.ended("r1")["state"] == "success"
    assert api("clearRun", "r1", dry_run=True)["tasks"][0]["effects"][0]["fate"] == "left_over"
    api("clearRun", "r1", task="settle", from_step=1)
    api.ended("r1")
    journal = api("getJournal", "r1", "settle")

    assert {step["kind"] for step in journal["steps"]} == {"model", "tool", "agent"}
    assert {step["status"] for step in journal["steps"]} == {"superseded", "live", "reused"}
    assert journal["supersessions"] and journal["effects"]
    assert journal["interrupts"][0]["answer"]["by"] == "Ann"
    assert {"task", "step", "interrupt"} <= {
        each["type"] for each in api("getLogs", "r1", "settle")["entries"]
    }


def test_an_approval_in_an_instance_is_as_described(perdure, server):
    dag = refund_dag(server, {"approval": "always"}, for_each=[{"id": "T/1"}], for_each_key="{{ item.id }}")
    api = Api(perdure, {"refunds": dag}).local

    status = api.finish("refunds", "r1")

    assert (status.interrupt["kind"], status.interrupt["item"]) == ("approval", {"id": "T/1"})
    assert status.task("settle")["instance_counts"] == {"failed": 1}
    assert api("getJournal", "r1", "settle[T/1]")["steps"][-1]["kind"] == "approval"
    assert api("retryRun", "r1", dry_run=True)["tasks"]
    assert api("getDag", "refunds")["warnings"][0]["severity"] == "warning"


def test_a_timed_out_run_and_a_broken_file_are_as_described(perdure):
    late = {"timeout": "10ms", "tasks": {"nap": {"command": ["sleep", "600"]}}}
    api = Api(perdure, {"late": late, "broken": {"tasks": {"a": {"shel": "true"}}}}).local

    assert api.finish("late", "r1")["failure"]["type"] == "TimeoutError"
    broken = api("listDags")["dags"][0]
    assert (broken["id"], broken["runnable"], broken["errors"][0]["severity"]) == ("broken", False, "error")
    assert api.refusal(400, "startRun", dag="broken")["type"] == "InvalidDagError"


@pytest.mark.parametrize("value", [True, False, [], ["issue_refund"]], ids=str)
def test_repeat_effects_takes_a_flag_or_a_list(perdure, server, value):
    dag = refund_dag(server)
    api = Api(perdure, {"refunds": dag}).local
    api.finish("refunds", "r1")

    [task] = api("clearRun", "r1", dry_run=True, repeat_effects=value)["tasks"]

    assert task["effects"][0]["fate"] == ("may_repeat" if value else "left_over")


def test_a_foreground_run_serves_the_same_api(perdure, server):
    held = server.tool("pay").hold_next()
    run = perdure.start_run({"tasks": {"pay": {"http": {"url": server.tool("pay").url, "body": {}}}}})
    held.wait()
    api = Client(perdure.data)

    assert api("getHealth") == {"status": "ok", "daemon": False}
    assert api("getRun", "r1") == perdure.status()
    assert [each["active"] for each in api("listRuns")["runs"]] == [True]

    held.release()
    run.finish()
