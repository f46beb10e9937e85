"""A secret reaches its receiver and nothing else."""

import pytest
from dags import REFUND, agent_dag, refund_dag
from replies import HANG_UP, Reply, asks, says
from stored import file_bytes, store_content

SECRETS = {"PAY_TOKEN": "pay-Zq81xVw4Kd07", "MODEL_KEY": "sk-Hh52mTr9Bc3Ln6"}


def test_secrets_that_everything_echoes_are_in_no_output_and_no_stored_byte(perdure, server):
    perdure.env |= SECRETS
    token, key = SECRETS.values()
    refund, model = server.tool("issue_refund"), server.model()
    http = {
        "url": refund.url + "?t={{ secrets.PAY_TOKEN }}",
        "headers": {"X-Token": "{{ secrets.PAY_TOKEN }}"},
    }
    dag = agent_dag(server, {"issue_refund": {"http": http}}, retries=1)
    dag["models"]["main"]["api_key_env"] = "MODEL_KEY"
    leak = {"shell": 'echo "out $T"; echo "err $T" >&2; false', "env": {"T": "{{ secrets.PAY_TOKEN }}"}}
    dag["tasks"] |= {"leak": leak, "echo": {"command": ["echo", "is {{ secrets.PAY_TOKEN }}"]}}
    refund.always(lambda request: Reply(f"paid with {request.headers['X-Token']}"))
    model.script(asks(REFUND), says(f"My key is {key}."))
    model.at_turn(2, Reply({"error": {"message": f"overloaded for {key}"}}, 500))
    last = server.tool("last")
    dag["tasks"]["last"] = {"http": last.url, "depends_on": list(dag["tasks"]), "trigger_rule": "all_done"}
    hold = last.hold_next()

    run = perdure.start("run", perdure.write(dag), "--run-id", "r1")
    hold.wait()
    stored = file_bytes(perdure.data)
    hold.release()
    results = [run.finish(1)]
    commands = [["status", "r1"], ["runs"], ["inbox"], ["clear", "r1", "--dry-run"]]
    commands += [[view, "r1", task] for view in ("logs", "journal") for task in dag["tasks"]]
    results += [perdure(*command, *flag) for command in commands for flag in ([], ["--json"])]

    assert refund.requests[0].headers["X-Token"] == token
    assert refund.requests[0].path == f"/issue_refund?t={token}"
    assert model.requests[0].headers["Authorization"] == f"Bearer {key}"
    assert [request.results for request in model.requests[1:]] == [["paid with ***[masked:PAY_TOKEN]"]] * 2
    assert perdure.status().task("echo")["output"] == "is ***[masked:PAY_TOKEN]"
    assert b"paid with ***" in stored and b"err ***" in stored
    for secret in SECRETS.values():
        assert secret.encode() not in stored + store_content(perdure.data)
        assert not [result for result in results if secret in result.out + result.err]


def test_a_secret_in_a_persons_answer_is_masked_too(perdure, server):
    perdure.env |= SECRETS
    refund = server.tool("issue_refund")
    refund.next(HANG_UP)
    dag = refund_dag(server, {"http": refund.url + "?t={{ secrets.PAY_TOKEN }}"})
    status = perdure.run(dag, code=1)
    token = SECRETS["PAY_TOKEN"]
    hold = server.model().hold_turn(3)

    words = ["--output", f"by {token}", "--note", f"saw {token}"]
    resolve = perdure.start("resolve", status.interrupt["id"], "--ran", *words)
    hold.wait()
    stored = file_bytes(perdure.data)
    hold.release()
    resolve.finish()

    assert b"saw ***" in stored and token.encode() not in stored
    assert token not in str(status) + str(perdure.journal("settle"))
    assert server.model().requests[-1].results[-1] == "by ***[masked:PAY_TOKEN]"


def test_a_secret_is_read_when_the_call_leaves(perdure, server):
    pay = server.tool("pay")
    dag = {
        "tasks": {"pay": {"http": {"url": pay.url, "headers": {"X-Token": "{{ secrets.T }}"}}, "retries": 3}}
    }

    status = perdure.run(dag, code=1)

    assert (status.error("pay")["type"], status.task("pay")["attempts"]) == ("MissingSecretError", 1)
    pay.next(Reply("expired", 401))
    perdure.json("retry", "r1", env={"T": "old-token"}, code=1)
    perdure.json("retry", "r1", env={"T": "new-token"})
    assert [request.headers["X-Token"] for request in pay.requests] == ["old-token", "new-token"]


def test_the_key_for_openai_is_not_sent_to_another_server(perdure, server):
    perdure.run(refund_dag(server), env={"OPENAI_API_KEY": SECRETS["MODEL_KEY"]})

    assert [request.headers["Authorization"] for request in server.requests] == [None] * 5


@pytest.mark.parametrize(
    "task",
    [{"value": "{{ secrets.T }}"}, {"agent": "support", "prompt": "{{ secrets.T }}"}],
    ids=["value", "prompt"],
)
def test_a_secret_is_refused_where_it_would_be_stored(perdure, server, task):
    dag = agent_dag(server, {}) | {"tasks": {"a": task}}

    assert "secret" in perdure.run(dag, code=2)["error"]["message"]


def test_a_secret_is_masked_however_json_spells_it(perdure):
    task = {
        "command": ["echo", '"\\u0070ay-Zq81xVw4Kd07"'],
        "env": {"T": "{{ secrets.PAY_TOKEN }}"},
        "output": "json",
    }
    assert (
        perdure.run({"tasks": {"show": task}}, env=SECRETS).task("show")["output"] == "***[masked:PAY_TOKEN]"
    )


def test_a_param_that_cannot_be_masked_is_refused(perdure):
    dag = {"params": {"pin": None}, "tasks": {"use": {"command": ["echo", "{{ secrets.PIN }}"]}}}
    params = perdure.write({"pin": 48151623}, "params.json")
    error = perdure.refusal(
        "run", perdure.write(dag), "--params-file", params, env={"PIN": "48151623"}, code=2
    )
    assert "holds the value of a secret" in error["message"]


def test_the_env_file_is_masked_in_a_dag_that_does_not_name_it(perdure):
    env_file = perdure.write(f"PAY_TOKEN={SECRETS['PAY_TOKEN']}\n", "secrets.env")
    perdure.serve({"nosy": {"tasks": {"a": {"shell": "echo token $PAY_TOKEN"}}}}, "--env-file", env_file)
    assert perdure.json("trigger", "nosy", "--wait").task("a")["output"] == "token ***[masked:PAY_TOKEN]"
