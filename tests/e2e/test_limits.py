"""Each stated limit holds at its boundary, and the refusal names it."""

import json

import pytest
from dags import agent_dag
from replies import Reply, asks, says
from waiting import SANITIZED

MIB = 1024 * 1024
full_size = pytest.mark.skipif(SANITIZED, reason="full sizes are left to the optimised build")


def test_a_file_may_have_16_mib(perdure):
    head = "tasks: {a: {value: 1}}\n#"

    perdure("validate", perdure.write(head.ljust(16 * MIB, "x"), "dag.yaml"))

    assert (
        "16 MiB" in perdure("validate", perdure.write(head.ljust(16 * MIB + 1, "x"), "dag.yaml"), code=2).err
    )
    assert "16 MiB" in perdure("run", "/dev/zero", code=2).err


@pytest.mark.parametrize("name", ["dag.yaml", "dag.json"])
def test_a_file_may_nest_64_deep(perdure, name):
    def nested(levels):
        lists = levels - 3
        return perdure.write('{"tasks": {"a": {"value": ' + "[" * lists + "]" * lists + "}}}", name)

    assert json.dumps(perdure.json("run", nested(64)).task("a")["output"]) == "[" * 61 + "]" * 61
    for levels in (65, 100_000):
        assert "64" in perdure("validate", nested(levels), code=2).err


@full_size
def test_a_dag_may_have_100_000_tasks(perdure):
    def tasks(count):
        return perdure.write(
            "tasks:\n" + "".join(f"  t{n}: {{value: 1}}\n" for n in range(count)), "dag.yaml"
        )

    assert perdure.json("validate", tasks(100_000))["files"][0]["tasks"] == 100_000
    assert "100000" in perdure("validate", tasks(100_001), code=2).err.replace(",", "")


def test_a_long_chain_runs_to_its_end(perdure):
    tasks = {"t0": {"value": 0}}
    for n in range(1, 2000):
        tasks[f"t{n}"] = {"depends_on": f"t{n - 1}", "value": f"{{{{ tasks.t{n - 1}.output + 1 }}}}"}

    assert perdure.run({"tasks": tasks}).task("t1999")["output"] == 1999


def test_aliases_cannot_expand_without_bound(perdure):
    lines = ["x-0: &a0 [1, 1, 1, 1, 1, 1, 1, 1, 1, 1]"]
    lines += [f"x-{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 10)}]" for n in range(1, 12)]
    file = perdure.write("\n".join([*lines, "tasks: {a: {value: *a11}}"]), "dag.yaml")

    assert "alias" in perdure("validate", file, code=2).err


def printing(size):
    return f"head -c {size} /dev/zero | tr '\\0' x"


@full_size
def test_an_output_of_32_mib_arrives_whole(perdure):
    count = {"depends_on": "big", "command": ["wc", "-c"], "stdin": "{{ tasks.big.output }}"}

    status = perdure.run({"tasks": {"big": {"shell": printing(32 * MIB)}, "count": count}})

    assert len(status.task("big")["output"]) == int(status.task("count")["output"]) == 32 * MIB


def test_a_larger_payload_fails_its_task_for_good(perdure, server):
    too_much = Reply(b"x" * (32 * MIB + 1))
    server.tool("download").always(too_much)
    server.model().script(too_much)
    dag = agent_dag(server, {})
    dag["defaults"]["retries"] = 3
    dag["tasks"] |= {
        "print": {"shell": printing(32 * MIB + 1)},
        "endless": {"command": ["yes"]},
        "download": {"http": server.tool("download").url},
    }

    for task in perdure.run(dag, code=1)["tasks"]:
        assert (task["error"]["type"], task["attempts"]) == ("PayloadTooLargeError", 1), task["id"]
        assert "32 MiB" in task["error"]["message"]


def test_a_refund_whose_reply_is_too_large_is_not_sent_again(perdure, server):
    dag = agent_dag(server, {"issue_refund": {}}, retries=3)
    server.model().script(asks(("issue_refund", {})), says("Refunded."))
    server.tool("issue_refund").always(Reply(b"x" * (32 * MIB + 1)))

    assert perdure.run(dag, code=1).interrupt["kind"] == "outcome_unknown"
    assert server.tool("issue_refund").count == 1
