"""`replay` says whether a file would make a past run's requests, and itself makes none."""

import json
import shutil

from dags import refund_dag
from postgres import on_both_stores


def reached(server):
    return server.model().count, server.tool("lookup_order").count, server.tool("issue_refund").count


@on_both_stores
def test_it_shows_the_first_difference_and_changes_nothing(perdure, server):
    dag = refund_dag(server)
    dag["agents"]["support"]["instructions"] = "Settle the ticket.\nBe kind."
    perdure.run(dag)
    trail = perdure("export", "r1").out

    assert perdure("replay", "r1", "--file", "dag.json").out == "r1: same (5 requests)\n"
    dag["agents"]["support"]["instructions"] = "Settle the ticket.\nBe brief."
    shown = perdure("replay", "r1", "--file", perdure.write(dag), code=1).out

    assert "r1: differs in task settle, step 1: the request to the model (support) would differ" in shown
    assert "     Settle the ticket.\n  -  Be kind.\n  +  Be brief.\n" in shown
    assert reached(server) == (3, 1, 1)
    assert perdure("export", "r1").out == trail
    assert list(perdure.runs()) == ["r1"]


def test_it_works_from_exports_with_no_store_secret_or_setting(perdure, server):
    dag = refund_dag(server)
    url = server.tool("issue_refund").url
    dag["tools"]["issue_refund"]["http"] = {"url": "{{ env.PAY }}", "headers": {"X-Key": "{{ secrets.KEY }}"}}
    for run in ("r1", "r2"):
        perdure.run(dag, run=run, env={"PAY": url, "KEY": "a-long-secret-value"})
        perdure.write(perdure("export", run).out, f"recorded/{run}.jsonl")
    shutil.rmtree(perdure.data)
    exports = ("recorded/r1.jsonl", "recorded/r2.jsonl")

    assert perdure.json("replay", *exports, "--file", "dag.json")["same"]
    dag["tools"]["issue_refund"]["http"]["url"] += "/v2"
    verdict = perdure.json("replay", *exports, "--file", perdure.write(dag), code=1)

    assert (verdict["different"], [run["run_id"] for run in verdict["runs"]]) == (2, ["r1", "r2"])
    difference = verdict["runs"][0]["difference"]
    assert (difference["task"], difference["step"]) == ("settle", 4)
    assert f'-  url: "{url}"\n+  url: "{url}/v2"' in difference["diff"]
    assert not perdure.data.exists()
    assert reached(server) == (6, 2, 2)


@on_both_stores
def test_filters_take_the_real_runs_of_the_files_dag(perdure, server):
    dag = refund_dag(server, prompt="Refund {{ params.what }}.") | {"params": {"what": "order 17"}}
    perdure.run({"id": "other", "tasks": {"a": {"value": 1}}}, run="other")
    perdure.run(dag, run="gone")
    perdure("purge", "gone")
    perdure.run(dag)
    perdure.run(dag, "--param", "what=it", run="r2")
    perdure("fork", "r1")
    file = perdure.write(dag | {"params": {"what": "order 18"}})

    shown = perdure("replay", "--file", file, "--since", "7d", code=1).out

    assert [line.split()[:2] for line in shown.splitlines() if line.startswith("r")] == [
        ["r1:", "differs"],
        ["r2:", "same"],
    ]
    assert shown.endswith("\n1 of 2 runs would differ.\n")
    assert perdure.json("replay", "--file", file, "--limit", "1")["same"]
    assert perdure.json("replay", "r1", "--file", file, "--param", "what=order 17")["same"]
    assert "nothing to replay" in perdure.refusal("replay", "--file", file, "--state", "failed")["message"]
    assert perdure.refusal("replay", "gone", "--file", file)["type"] == "RunPurgedError"


def test_an_export_that_was_altered_is_refused_and_does_not_pass(perdure, server):
    perdure.run(refund_dag(server))
    perdure.write(perdure("export", "r1").out.replace("Refunded.", "Declined."), "bad.jsonl")

    verdict = perdure.json("replay", "r1", "bad.jsonl", "none.jsonl", "--file", "dag.json", code=1)

    assert (verdict["same"], verdict["different"], verdict["refused"]) == (False, 0, 2)
    assert "does not match" in json.dumps(verdict["runs"][1]["error"])
    assert "--file" in perdure.refusal("replay", "r1", code=2)["message"]
    assert "--since" in perdure.refusal("replay", "--file", "dag.json", code=2)["message"]


def test_a_secret_that_is_given_as_a_param_is_masked_in_the_diff(perdure):
    dag = {
        "id": "greet",
        "params": {"who": "ana"},
        "models": {"main": {"api": "scripted", "answers": ["Done."]}},
        "agents": {"clerk": {"model": "main"}},
        "tasks": {
            "greet": {"agent": "clerk", "prompt": "Greet {{ params.who }}"},
            "use": {"shell": "true", "env": {"TOKEN": "{{ secrets.TOKEN }}"}},
        },
    }
    perdure.env["TOKEN"] = secret = "the-value-of-the-token"
    perdure.run(dag)

    shown = perdure("replay", "r1", "--file", perdure.write(dag), "--param", f"who={secret}", code=1).out

    assert "Greet ***" in shown and secret not in shown
