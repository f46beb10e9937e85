"""What an earlier build stored opens whole, and its runs finish with nothing asked or done twice."""

import json
import re
import shutil
from collections import defaultdict

import pytest
from api import Client
from provider_apis import APIS, turn_of
from stored_format import FORMATS, NIGHTLY, facts_of, keyed_dag, set_up_world
from waiting import eventually

# What is left for each run to send: the turns that it asks for, and its calls.
LEFT_IN_FORMAT_1 = {
    "cancelled": ["issue_refund", 3],
    "deferred": ["issue_refund", 3],
    "expiring": [3],
    "failed": ["issue_refund", 3],
    "held": ["issue_refund", 3],
    "notifying": ["chat"],
    "queued": [1, "lookup_order", 2, "issue_refund", 3],
    "released": ["issue_refund", 3],
    "retrying": ["issue_refund", 3],
    "running-once": [3],
    "running-read": ["lookup_order", 2, "issue_refund", 3],
    "waiting-nested": ["issue_refund", 3],
    "waiting-script": ["issue_refund", 2],
    "waiting-unknown": [3],
    **{f"waiting-{api}": ["issue_refund", 3] for api in APIS},
}
LEFT_TO_SEND = {
    "1": LEFT_IN_FORMAT_1,
    "2": LEFT_IN_FORMAT_1
    | {
        "checking": ["check"],
        "failed-command": ["issue_refund"],
        "failed-receipt": ["receipt"],
        "waiting-item": ["issue_refund"],
        "waiting-repeat": ["issue_refund"],
    },
}
LATEST = max(map(int, LEFT_TO_SEND))

pytestmark = pytest.mark.parametrize("fixture", sorted(FORMATS.iterdir()), ids=lambda path: path.name)


@pytest.fixture(params=["in_place", "copied_to_postgres"])
def expected(perdure, server, fixture, request):
    shutil.copytree(fixture / "store", perdure.data / "store")
    if request.param == "copied_to_postgres":
        perdure.env["PERDURE_STORE"] = request.getfixturevalue("database")
        perdure("copy")
    perdure.env |= set_up_world(server)
    return json.loads((fixture / "expected.json").read_text())


def sent(server):
    by_run = defaultdict(list)
    for request in server.requests:
        if request.endpoint in APIS:
            by_run[re.search(r"Run <(.*?)>", request.body.decode())[1]].append(turn_of(request))
        else:
            by_run[request.path.partition("?run=")[2]].append(request.endpoint)
    return by_run


def sent_by_commands(server):
    """Any command that changes runs sends the stored notification, once that is due."""
    by_run = sent(server)
    assert by_run.pop("notifying", []) in ([], ["chat"])
    return by_run


def test_every_run_shows_what_it_did(perdure, fixture, expected):
    perdure("verify", str(fixture / "export.jsonl"), "--head", expected["runs"]["success"]["head"])
    assert perdure("export", "success").out == (fixture / "export.jsonl").read_text()
    assert set(perdure.runs().values()) == {"queued", "running", "waiting", "success", "failed", "cancelled"}

    shown = {
        run: facts_of(perdure, run) | {"head": perdure.json("verify", run)["head"]} for run in perdure.runs()
    }

    assert shown == expected["runs"]


def test_every_run_finishes_and_sends_only_what_was_left(perdure, server, fixture, expected):
    daemon = perdure.serve({"nightly": NIGHTLY}, "--listen", "127.0.0.1:0")
    api = Client(perdure.data)
    assert Client(daemon.url, expected["token"])("getDag", "nightly")["paused"]
    api("sizePool", "closed", size=1)
    api("resumeRun", "held")
    for run in {"cancelled", "failed", "failed-command", "failed-receipt"} & expected["runs"].keys():
        api("retryRun", run)
    api("approveInterrupt", "deferred-i1")
    perdure.ended("expiring")

    def answer_until_all_succeed():
        for question in api("listInterrupts", dag="refunds")["interrupts"]:
            if question["kind"] == "outcome_unknown":
                api("resolveInterrupt", question["id"], outcome="ran")
            else:
                api("approveInterrupt", question["id"])
        return set(api("listRuns", dag="refunds")["counts"]) == {"success"} and server.tool("chat").count

    eventually(answer_until_all_succeed, "every run to succeed")

    assert sent(server) == LEFT_TO_SEND[fixture.name]
    for run, facts in expected["runs"].items():
        assert api("verify", run=run, head=facts["head"])["ok"]


def test_signals_children_and_keys_go_on_where_they_were(perdure, server, fixture, expected):
    if fixture.name == "1":
        pytest.skip("format 1 has none of them")
    for run in ("turn-2", "doubt"):
        assert perdure.json("signal", "paid", run)["state"] == "success"
    perdure("signal", "paid", "turn-3")
    assert perdure.json("resume", "turn-3")["state"] == "success"
    child = perdure.json("signal", "settled")["run_id"]

    assert perdure.status("parent")["output"] == "pro"
    assert sent_by_commands(server) == {child: [3]}


def test_an_undo_goes_on_and_a_retry_makes_only_its_calls_again(perdure, server, fixture, expected):
    if fixture.name == "1":
        pytest.skip("format 1 has no undo")
    asked = perdure.status("undoing").interrupt["id"]

    assert perdure.json("answer", asked, "--value", "keep", code=1)["undo"]["state"] == "done"
    perdure("retry", "undoing")

    assert perdure.json("retry", "undone").task("receipt")["output"] == "by hand"
    assert sent_by_commands(server) == {"undoing": ["issue_refund"]}


def test_a_compacted_conversation_goes_on_with_its_summaries(perdure, fixture, expected):
    if fixture.name == "1":
        pytest.skip("format 1 has no compaction")
    before = perdure.status("compacted")["usage"]["model_calls"]

    done = perdure.json("reject", "compacted-i1")

    steps = perdure.journal("write", "compacted")["steps"]
    new = [step for step in steps if step["kind"] == "model" and step["status"] == "live"]
    assert any(step.get("summarizes") and step["status"] == "replayed" for step in steps)
    assert [step["text"] for step in new if "summarizes" not in step] == ["Sent."]
    assert (done["state"], done["usage"]["model_calls"]) == ("success", before + len(new))


def test_a_session_goes_on_with_its_effects_files_and_messages(perdure, server, fixture, expected):
    if fixture.name == "1":
        pytest.skip("format 1 has no sessions")
    assert perdure.json("reject", "turn-two-i2")["state"] == "success"

    asked = perdure.json("resume", "turn-three", code=3).interrupt

    assert "earlier in this session, in run turn-one" in asked["reason"]
    assert "given in step" in perdure("journal", "turn-two", "settle").out
    assert perdure("file", perdure.status("turn-one").task("scan")["output"]["sha256"]).out == "%PDF-1.7"
    assert perdure.json("usage", "--since", "2020-01-01", "--dag", "chats")["total"]["model_calls"] == 7
    assert sent_by_commands(server) == {}


def test_a_run_goes_on_in_the_latest_format_and_its_export_verifies(perdure, fixture, expected):
    perdure("approve", "deferred-i1")

    header, *records = perdure.json("export", "deferred")
    versions = [record["version"] for record in records]
    assert versions == sorted(versions)
    assert (versions[0], versions[-1], header["perdure_export"]) == (int(fixture.name), LATEST, LATEST)
    perdure.write(perdure("export", "deferred").out, "export.jsonl")
    perdure("verify", "export.jsonl", "--head", expected["runs"]["deferred"]["head"])


def test_the_folder_keeps_its_format_until_something_is_written(perdure, fixture):
    store = shutil.copytree(fixture / "store", perdure.data / "store")

    for command in (["runs"], ["status", "success"], ["inbox"], ["verify"], ["export", "success"]):
        perdure(*command)
    assert (store / "FORMAT").read_text() == f"perdure store format {fixture.name}\n"

    perdure("backup", "saved")
    assert (store / "FORMAT").read_text() == f"perdure store format {LATEST}\n"
    assert json.loads((perdure.folder / "saved/BACKUP").read_text())["perdure_backup"] == LATEST


def test_keys_and_run_ids_stay_taken(perdure, server, expected):
    for dag in ("keyed", "forgotten"):
        assert perdure.run(keyed_dag(dag), run=f"{dag}-again")["state"] == "success"

    assert server.tool("issue_refund").count == 0
    assert perdure.refusal("run", "dag.json", "--run-id", "purged")["type"] == "RunPurgedError"


def test_the_backup_restores(perdure, server, fixture):
    perdure.env |= set_up_world(server)
    shutil.copytree(fixture / "backup", perdure.folder / "backup")
    assert perdure.json("restore", "backup")["held_runs"] == 2
    perdure("approve", "held-i1", code=3)

    assert perdure.json("resume", "held")["state"] == "success"
    assert sent(server) == {"held": LEFT_TO_SEND[fixture.name]["held"]}
