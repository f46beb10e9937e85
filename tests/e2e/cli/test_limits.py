"""Input past each stated limit is refused within 1 GiB of memory, and the refusal names the limit.

With PERDURE_MEASURE=1 and -s, each case prints the engine's time and peak memory, through GNU time.
"""

import fcntl
import json
import os
from collections import Counter

import pytest
from dags import agent_dag
from excess import ENDLESS, MIB, Excess, lines, ones, printing, repeated
from excess_requests import ExcessRequests
from replies import Reply, asks, says
from waiting import SANITIZED, eventually

full_size = pytest.mark.skipif(SANITIZED, reason="full sizes are left to the optimised build")
GIB = 1024 * MIB

# An input, the words that name its limit, and two sizes: just past the limit, and as far past as will fit.
LIMITS = [
    ("dag_file", "16 MiB", 16 * MIB + 1, ENDLESS),
    ("params_file", "16 MiB", 16 * MIB + 1, ENDLESS),
    ("included_bytes", "16 MiB", 2, 999),
    ("included_files", "1000", 1001, 5000),
    ("included_depth", "16", 17, 900),
    ("values_in_yaml", "4000000", 4_000_001, 8_000_000),
    ("values_in_json", "4000000", 4_000_001, 8_000_000),
    ("aliased_values", "4000000", 20, 10_000),
    ("aliased_mebibytes", "32 MiB", 32, 1_000_000),
    ("inherited_mebibytes", "4000000", 245, 100_000),
    ("nesting_in_yaml", "64", 65, 8_000_000),
    ("nesting_in_json", "64", 65, 8_000_000),
    ("tasks", "100000", 100_001, 700_000),
    ("dag_id", "200 bytes", 201, 15 * MIB),
    ("task_id", "200 bytes", 201, 15 * MIB),
    ("run_id", "200 bytes", 201, 10_000),
    ("tool_id", "64 bytes", 65, 15 * MIB),
    ("agent_id", "64 bytes", 65, 15 * MIB),
    ("inner_agents", "16 agents", 17, 400_000),
    ("guardrails", "100", 101, 250_000),
    ("notify_entries", "100", 101, 500_000),
    ("fallbacks", "16", 17, 250_000),
    ("digits_in_a_file", "64 bits", 20, 15 * MIB),
    ("items_in_a_file", "100000", 100_001, 3_900_000),
    ("expression_text", "1 MiB", MIB + 2, 15 * MIB),
    ("expression_nesting", "64", 65, 7_000_000),
    ("mebibytes_built", "256 MiB", 257, 30_000),
    ("pieces_of_a_split", "32 MiB", 11_200_000, 32 * MIB),
    ("value_nesting", "128 levels", 129, 10_000),
    ("prompt", "32 MiB", 32 * MIB + 1, 100 * GIB),
    ("standard_input", "32 MiB", 32 * MIB + 1, 100 * GIB),
    ("request_body", "32 MiB", 32 * MIB + 1, 100 * GIB),
    ("standard_output", "32 MiB", 32 * MIB + 1, ENDLESS),
    ("log", "8 MiB", 8 * MIB + 1, GIB + MIB),
    ("nesting_in_output", "64", 65, 16 * MIB),
    ("digits_in_output", "64 bits", 20, 32 * MIB),
    ("items", "100000", 100_001, 3_999_000),
    ("values_in_output", "4000000", 4_000_001, 16_000_000),
    ("item_key", "200 bytes", 201, 32 * MIB),
    ("http_reply", "32 MiB", 32 * MIB + 1, ENDLESS),
    ("compressed_reply", "32 MiB", 32 * MIB + 1, ENDLESS),
    ("reply_headers", "headers", MIB, 64 * MIB),
    ("model_reply", "32 MiB", 32 * MIB + 1, ENDLESS),
    ("event_of_a_stream", "32 MiB", 32 * MIB + 1, ENDLESS),
    ("streamed_answer", "32 MiB", 32 * MIB + 1, ENDLESS),
    ("calls_in_an_answer", "1024", 1025, 700_000),
    ("values_in_a_reply", "4000000", 4_000_000, 16_000_000),
    ("values_in_a_stream", "32 MiB", 4_300_000, ENDLESS),
    ("values_in_arguments", "4000000", 4_000_000, 16_000_000),
    ("values_built", "4000000", 4_000_000, 1_000_000_000),
    ("values_in_an_mcp_reply", "4000000", 4_000_000, 16_000_000),
    ("calls_in_a_stream", "1024", 1025, 250_000),
    ("nesting_in_arguments", "64", 65, 3_000_000),
    ("digits_in_arguments", "64 bits", 20, 30 * MIB),
    ("tool_key", "1024 bytes", 1025, 30 * MIB),
    ("schema_depth", "512", 512, 100_000),
    ("schema_work", "too much work", 5000, MIB),
    ("mcp_tools", "4096", 4097, 400_000),
    ("mcp_reply", "32 MiB", 32 * MIB + 1, ENDLESS),
]
API_LIMITS = [
    ("request_line", "16384 bytes", 16 * 1024, ENDLESS),
    ("request_headers", "16384 bytes", 16 * 1024, ENDLESS),
    ("declared_body", "34603008 bytes", 33 * MIB + 1, ENDLESS),
    ("chunked_body", "34603008 bytes", 33 * MIB + 1, ENDLESS),
    ("values_in_a_body", "4000000", 4_000_000, 17_000_000),
    ("nesting_in_a_body", "levels", 65, 16 * MIB),
    ("page", "1000", 1001, 2**31),
    ("ticks_of_a_backfill", "20000", 20_001, 1_500_000_000),
    ("unfinished_runs", "20000", 20_001, None),
    ("streams", "60 clients", 61, 1000),
]


def sizes_of(limits):
    cases = []
    for what, limit, just, far in limits:
        # Millions of values, or thousands of runs, take minutes without optimisation.
        is_slow = what.startswith(("values_", "pieces_", "unfinished_"))
        cases.append(pytest.param(what, limit, just, id=f"{what}-just", marks=[full_size] * is_slow))
        if far:
            cases.append(pytest.param(what, limit, far, id=f"{what}-far", marks=full_size))
    return pytest.mark.parametrize(("what", "limit", "size"), cases)


@pytest.fixture(autouse=True)
def capped(perdure, request):
    """The limit on processor time only turns runaway work into a failure."""
    if not SANITIZED:
        perdure.launcher = ["prlimit", f"--data={GIB}", "--cpu=40", "--core=0"]
    if os.environ.get("PERDURE_MEASURE") == "1":
        perdure.launcher[:0] = [
            "time",
            "-q",
            "-a",
            "-o",
            "cost",
            "-f",
            "%e s, %U s user, %S s system, %M KiB",
        ]
    yield
    for cost in perdure.lines("cost")[:1]:
        print(f"\n{request.node.name}: {cost}")


@sizes_of(LIMITS)
def test_input_past_a_limit_is_refused(perdure, server, what, limit, size):
    message = getattr(Excess(perdure, server), what)(size)

    assert limit in message and len(message) < 100_000


@sizes_of(API_LIMITS)
def test_a_request_past_a_limit_is_refused(perdure, what, limit, size):
    perdure.launcher += ["prlimit", "--nofile=1024"]
    with ExcessRequests(perdure) as requests:
        assert limit in getattr(requests, what)(size)


@pytest.mark.parametrize(("limit", "keys"), [(64, {}), (256, {"max_active_tasks": 1000})])
def test_tasks_past_a_limit_wait(perdure, limit, keys):
    task = {"shell": "echo >> began; exec flock --shared gate true"}
    with open(perdure.folder / "gate", "w") as gate:
        fcntl.flock(gate, fcntl.LOCK_EX)
        run = perdure.start_run({"tasks": {f"t{n}": task for n in range(limit + 9)}} | keys)
        eventually(lambda: len(perdure.lines("began")) >= limit, f"{limit} tasks to begin")

        assert Counter(perdure.status().states.values()) == {"running": limit, "queued": 9}

    assert run.finish().json["state"] == "success"


def test_a_stream_whose_events_are_not_read_is_closed(perdure):
    loud = {"shell": f"{printing(8 * MIB)} >&2; false", "retries": 3, "retry_delay": 0}
    perdure.write({"tasks": {"a": loud}}, "dags/loud.json")

    with ExcessRequests(perdure) as requests, requests.api.local.connect() as deaf:
        deaf.send(requests.client.encode("streamEvents", run="r1", task="a")).channel.recv(1)
        requests.client.finish("loud", "r1")

        assert sum(map(len, iter(lambda: deaf.channel.recv(MIB), b""))) < 16 * MIB


def test_a_notification_is_brief_and_its_receivers_reply_is_not_kept(perdure, server):
    hook = server.tool("hook")
    hook.always(Reply(repeated(b"x", 64 * MIB if SANITIZED else GIB + MIB)))
    server.model().script(asks(("act", {"text": "x" * MIB})))
    dag = agent_dag(server, {"act": {"approval": "always"}}, on_interrupt="wait")

    perdure.run(dag | {"notify": [{"on": "interrupt", "http": hook.url, "timeout": "1h"}]}, code=3)

    [event] = hook.arguments
    assert "x" * 250 in event["message"] and "x" * 300 not in event["message"]
    assert len(event["interrupt"]["arguments"]["text"]) == MIB


def test_a_refund_whose_reply_is_too_large_is_not_sent_again(perdure, server):
    dag = agent_dag(server, {"issue_refund": {}}, retries=3)
    server.model().script(asks(("issue_refund", {})), says("Refunded."))
    server.tool("issue_refund").always(Reply(b"x" * (32 * MIB + 1)))

    assert perdure.run(dag, code=1).interrupt["kind"] == "outcome_unknown"
    assert server.tool("issue_refund").count == 1


# At the limits


def test_a_file_may_have_16_mib(perdure):
    perdure("validate", perdure.write("tasks: {a: {value: 1}}\n#".ljust(16 * MIB, "x"), "dag.yaml"))


@pytest.mark.parametrize("name", ["dag.yaml", "dag.json"])
def test_a_file_may_nest_64_deep(perdure, name):
    lists = "[" * 61 + "]" * 61
    file = perdure.write('{"tasks": {"a": {"value": ' + lists + "}}}", name)

    assert json.dumps(perdure.json("run", file).task("a")["output"]) == lists


@full_size
def test_a_dag_may_have_100_000_tasks(perdure):
    file = perdure.write("tasks:\n" + lines("  t{0}: {{value: 1}}", 100_000), "dag.yaml")

    assert perdure.json("validate", file)["files"][0]["tasks"] == 100_000


@full_size
def test_an_output_may_have_4_000_000_values(perdure):
    tasks = {
        "big": {"command": ["cat", perdure.write(ones(3_999_999), "input")], "output": "json"},
        "count": {"depends_on": "big", "value": "{{ length(tasks.big.output) }}"},
    }

    assert perdure.run({"tasks": tasks}).task("count")["output"] == 3_999_999


def test_a_long_chain_runs_to_its_end(perdure):
    tasks = {"t0": {"value": 0}}
    for n in range(1, 2000):
        tasks[f"t{n}"] = {"depends_on": f"t{n - 1}", "value": f"{{{{ tasks.t{n - 1}.output + 1 }}}}"}

    assert perdure.run({"tasks": tasks}).task("t1999")["output"] == 1999


@full_size
def test_an_output_of_32_mib_arrives_whole(perdure):
    count = {"depends_on": "big", "command": ["wc", "-c"], "stdin": "{{ tasks.big.output }}"}

    status = perdure.run({"tasks": {"big": {"shell": printing(32 * MIB)}, "count": count}})

    assert len(status.task("big")["output"]) == int(status.task("count")["output"]) == 32 * MIB
