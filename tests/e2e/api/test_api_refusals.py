"""Bad requests get a typed 4xx, change nothing, and hold nobody up."""

import contextlib
import json
import socket

import pytest
from api import QUICK, Api
from api_requests import Stage
from api_spec import OPERATIONS, followed

HEAD_LIMIT = 16 * 1024
BODY_LIMIT = 33 * 1024 * 1024
POSTS = [name for name, operation in OPERATIONS.items() if operation.method == "POST"]
OF_EACH_TYPE = {"string": "1", "integer": 1, "number": 1.5, "boolean": True, "array": [1], "object": {"a": 1}}


@pytest.mark.parametrize("over", ["socket", "tcp"])
def test_malformed_and_oversized_requests_are_refused(perdure, over):
    api = Api(perdure, {"quick": QUICK})
    client = api.local if over == "socket" else api.caller("admin")
    head, runs = client.head, "/api/v1/runs"
    cases = [
        (400, b"hello\r\n\r\n"),
        (400, b"\x00\xff\xfe\r\n\r\n"),
        (400, b"GET /healthz HTTP/3.0\r\n\r\n"),
        (400, head("GET", "healthz")),
        (400, head("GET", runs, "No colon")),
        (400, head("GET", runs, "Authorization: Bearer a", "Authorization: Bearer b")),
        (400, head("GET", f"{runs}/%zz")),
        (400, head("GET", f"{runs}/%ff")),
        (400, head("GET", f"{runs}?limit=1&limit=2")),
        (400, head("POST", f"{runs}?dag=quick")),
        (400, head("POST", runs, "Content-Length: -1")),
        (400, head("POST", runs, "Content-Length: 1", "Content-Length: 2")),
        (400, head("POST", runs, "Content-Length: 5", "Transfer-Encoding: chunked")),
        (400, head("POST", runs, "Transfer-Encoding: gzip")),
        (400, head("POST", runs, "Transfer-Encoding: chunked") + b"zz\r\nhello\r\n"),
        (404, head("GET", "/index.php")),
        (404, head("GET", "/api/v2/runs")),
        (404, head("GET", "/api/v1/../v1/runs")),
        (405, head("DELETE", runs)),
        (405, head("GET", f"{runs}/r1/cancel")),
        (413, head("POST", runs, f"Content-Length: {BODY_LIMIT + 1}")),
        (413, head("POST", runs, "Transfer-Encoding: chunked") + f"{BODY_LIMIT + 1:x}\r\n".encode()),
        (414, head("GET", "/" + "a" * HEAD_LIMIT)),
        (431, head("GET", runs, "Padding: " + "a" * HEAD_LIMIT)),
    ]

    for status, request in cases:
        with client.connect() as connection:
            assert connection.send(request).refusal().status == status, request[:200]
    with client.connect() as connection:
        connection.send(client.encode("startRun", dag="quick")[:-1]).channel.shutdown(socket.SHUT_WR)
        assert connection.refusal().status == 400

    assert client("listRuns")["runs"] == []
    api.daemon.stop()


def test_a_head_and_a_body_of_exactly_the_limit_are_served(perdure):
    client = Api(perdure, {"quick": QUICK}).caller("trigger")
    room = HEAD_LIMIT - len(client.head("GET", "/api/v1/runs", "Padding: "))

    for size, status in ((room, 200), (room + 1, 431)):
        with client.connect() as connection:
            request = client.head("GET", "/api/v1/runs", "Padding: " + "a" * size)
            assert connection.send(request).response().status == status
    body = b'{"dag": "quick"}'
    assert client.request("startRun", raw=body.ljust(BODY_LIMIT)).status == 201
    client.refusal(413, "startRun", raw=body.ljust(BODY_LIMIT + 1))


def test_a_body_that_will_be_refused_is_not_waited_for(perdure):
    api = Api(perdure, {})

    for client, status in ((api.stranger, 401), (api.caller("viewer"), 403)):
        with client.connect() as connection:
            connection.send(client.head("POST", "/api/v1/runs", f"Content-Length: {BODY_LIMIT}"))
            assert connection.refusal().status == status


def test_slow_requests_hold_nobody_up_and_then_time_out(perdure):
    api = Api(perdure, {"quick": QUICK})
    client = api.caller("trigger")
    slow, resumed = (client.encode("startRun", dag="quick", run_id=run) for run in ("slow", "resumed"))

    with contextlib.ExitStack() as stack:
        pending = [
            stack.enter_context(each.connect()).send(part)
            for each in (client, api.local)
            for part in (b"", slow[:10], slow[:60], slow[:-1]) * 8
        ]
        late = stack.enter_context(client.connect()).send(resumed[:-1])

        client("startRun", dag="quick", run_id="prompt")

        assert not any(connection.answered for connection in pending)
        assert late.send(resumed[-1:]).response().status == 201
        assert {connection.refusal().status for connection in pending} == {408}
    assert [run["run_id"] for run in client("listRuns")["runs"]] == ["resumed", "prompt"]


def test_a_client_that_does_not_read_holds_nobody_up(perdure):
    large = {"tasks": {"print": {"shell": "head -c 2000000 /dev/zero | tr '\\0' a"}}}
    api = Api(perdure, {"large": large, "quick": QUICK}).local
    status = api.finish("large", "r1")

    with api.connect() as deaf:
        deaf.send(api.encode("getRun", "r1")).channel.recv(1, socket.MSG_PEEK)

        assert api("startRun", dag="quick")["dag"] == "quick"
        assert deaf.response().json == status


def test_every_post_refuses_a_body_that_is_not_a_json_object(perdure, server):
    stage = Stage(perdure, server)
    calls = stage.prepare_all(POSTS)
    before = stage.records()
    deep = b'{"params": ' + b"[" * 100_000

    for call in calls:
        for body in (
            b"{",
            b"[]",
            b"null",
            b'"a"',
            b"{} {}",
            b"a=1",
            b'{"a": "\xff"}',
            b'{"a": NaN}',
            b"\0",
            deep,
        ):
            assert call.is_refused(400, stage.local, raw=body)["type"] == "UsageError"

    assert stage.records() == before


def test_unknown_missing_and_mistyped_inputs_are_refused(perdure, server):
    stage = Stage(perdure, server)
    calls = stage.prepare_all([name for name in OPERATIONS if name != "getHealth"])
    before = stage.records()

    for call in calls:
        assert "surprise" in call.is_refused(400, stage.local, surprise=1)["message"]
        schema = OPERATIONS[call.name].body_schema or {}
        for name in schema.get("required", []):
            others = {key: value for key, value in call.inputs.items() if key != name}
            stage.local.refusal(400, call.name, *call.ids, **others)
            if (call.name, name) != ("answerInterrupt", "value"):
                call.is_refused(400, stage.local, **{name: None})
        for name, described in schema.get("properties", {}).items():
            allowed = followed(described).get("type", list(OF_EACH_TYPE))
            for kind, value in OF_EACH_TYPE.items():
                if kind not in allowed:
                    assert name in call.is_refused(400, stage.local, **{name: value})["message"]

    assert stage.records() == before


ODD_TEXTS = [
    "",
    " ",
    "\0",
    "a\r\nb",
    "../..",
    "{{ secrets.A }}",
    "{}%s",
    "é" * 300,
    "-1",
    "0000-00-00",
    "9999-12-31",
]
ODD_VALUES = {
    "string": ODD_TEXTS,
    "integer": [0, -1, 2**31, 2**32 - 1, 2**32, 2**64, 1e308],
    "array": [[], [""], [None], ODD_TEXTS],
    "object": [
        {},
        {"": None},
        {"path": "/", "content": ""},
        {"path": "/a.json", "document": 1},
        {"path": 1, "a": 1},
    ],
}


@pytest.mark.parametrize("name", [name for name in POSTS if OPERATIONS[name].body_schema])
def test_no_odd_value_in_a_body_gives_a_5xx(perdure, server, name):
    stage = Stage(perdure, server)
    call = stage.prepare(name)

    for key, described in OPERATIONS[name].body_schema["properties"].items():
        kinds = followed(described).get("type", list(ODD_VALUES))
        for value in (value for kind, values in ODD_VALUES.items() if kind in kinds for value in values):
            partner = {"file": {"dag": None}, "from_step": {"task": "greet"}}.get(key, {})
            status = stage.local.request(name, *call.ids, **(call.inputs | partner | {key: value})).status
            assert status < 500, (key, value)
            if status < 300:
                call = stage.prepare(name)

    stage.daemon.stop()
    for run in Api(perdure, {}).local("listRuns", limit=1000)["runs"][:5]:
        assert perdure.status(run["run_id"])["dag"] == run["dag"]


def test_no_odd_value_in_a_query_gives_a_5xx(perdure, server):
    stage = Stage(perdure, server)
    odd = [
        *ODD_TEXTS,
        *map(json.dumps, ODD_VALUES["integer"]),
        "[1]",
        ",",
        "_",
        "1_",
        f"{-(2**63)}_a",
        f"{2**63 - 1}_a",
        "9999999999d",
    ]

    for call in stage.prepare_all([name for name in OPERATIONS.keys() - POSTS if name != "streamEvents"]):
        for key in OPERATIONS[call.name].parameters("query"):
            for value in odd:
                names_a_thing = (call.name, key) in [
                    ("verify", "run"),
                    ("verify", "dag"),
                    ("getRun", "task"),
                    ("listDeliveries", "dag"),
                ]
                status = stage.local.request(call.name, *call.ids, **{key: value}).status
                assert status in ((400, 404) if names_a_thing else (200, 400))

    stage.daemon.stop()


def test_a_full_queue_refuses_new_runs_and_loses_no_result(perdure, server):
    pay = server.tool("pay")
    paying = {"tasks": {"pay": {"http": {"url": pay.url, "body": {"run": "{{ run.id }}"}}, "effect": "once"}}}
    daily = QUICK | {"schedule": "@daily", "end_date": "2021-01-01"}
    failing = {"tasks": {"check": {"shell": "test -e fixed"}}}
    api = Api(perdure, {"paying": paying, "daily": daily, "failing": failing}, "--queue-size", "3")
    client, day = api.caller("admin"), {"from": "2020-01-01", "to": "2020-01-01"}
    client.finish("failing", "old")
    holds = [pay.hold_next() for _ in range(3)]
    for number, hold in enumerate(holds):
        assert client.request("startRun", dag="paying", run_id=f"r{number}").status == 201
        hold.wait()

    assert "--queue-size" in client.refusal(429, "startRun", dag="paying", run_id="extra")["message"]
    client.refusal(429, "backfillDag", "daily", **day)
    assert perdure.refusal("trigger", "paying")["type"] == "QueueFullError"
    client.refusal(404, "getRun", "extra")
    assert client("backfillDag", "daily", **day, dry_run=True)["runs"][0]["state"] is None
    assert client.request("startRun", dag="paying", run_id="r0").status == 200
    perdure.write("", "dags/fixed")
    client("retryRun", "old")
    assert client.ended("old")["state"] == "success"

    for hold in holds:
        hold.release()
    outputs = [client.ended(f"r{number}").task("pay")["output"] for number in range(3)]
    assert outputs == [f'pay did {{"run":"r{number}"}}' for number in range(3)]
    assert client.finish("paying", "extra")["state"] == "success"
    assert [each["run"] for each in pay.arguments] == ["r0", "r1", "r2", "extra"]
