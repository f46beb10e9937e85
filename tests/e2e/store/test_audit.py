"""`export` and `verify`."""

import hashlib
import json
import re
import struct
from datetime import UTC, datetime, timedelta

from dags import refund_dag
from replies import Reply


def exported(perdure, run="r1"):
    text = perdure("export", run).out
    return perdure.write(text, f"{run}.jsonl"), [json.loads(line) for line in text.split("\n")[:-1]]


def tool_calls(record):
    answer = record["content"].get("answer")
    return answer.get("calls", []) if isinstance(answer, dict) else []


def test_an_export_has_the_whole_trail_and_verifies_without_the_store(perdure, server):
    dag = refund_dag(server, {"approval": "always"}, on_interrupt="wait")
    dag["tasks"]["note"] = {"shell": "echo to the log >&2"}
    perdure.json("approve", perdure.run(dag, code=3).interrupt["id"], "--by", "Ann")

    name, (header, *records) = exported(perdure)

    assert [record["sequence"] for record in records] == list(range(1, header["records"] + 1))
    contents = [record["content"] for record in records]
    assert [each["by"] for each in contents if each["type"] == "interrupt_closed"] == ["Ann"]
    assert [each["text"] for each in contents if each["type"] == "logged"] == ["to the log\n"]
    assert {each["task_id"] for each in contents if each["type"] == "attempt_started"} == {"settle", "note"}
    assert perdure.json("export", "r1") == [header, *records]
    stored = perdure.json("verify", "r1")
    assert stored == {
        "ok": True,
        "runs": 1,
        "records": len(records),
        "purged": 0,
        "vouched": None,
        "head": header["head"],
        "problems": [],
    }
    from_file = perdure.json("verify", name, "--head", header["head"], "--data", "nowhere")
    assert from_file == stored | {"vouched": len(records)}
    assert not (perdure.folder / "nowhere").exists()


def test_the_documented_layout_is_enough_to_check_an_export(perdure, server):
    perdure.run(refund_dag(server))
    header, *lines = perdure("export", "r1").out.encode().splitlines()

    previous = hashlib.sha256(b"r1").digest()
    for line in lines:
        record = json.loads(line)
        content = line.split(b',"content":', 1)[1][:-1]
        digest = hashlib.sha256(bytes.fromhex(record["salt"]) + content).digest()
        time = (datetime.fromisoformat(record["time"]) - datetime.fromtimestamp(0, UTC)) // timedelta(
            microseconds=1
        )
        channel = ["state", "steps", "log"].index(record["channel"])
        fields = struct.pack(
            ">IQQqBI", record["version"], record["sequence"], record["epoch"], time, channel, record["task"]
        )
        previous = hashlib.sha256(
            b"perdure-envelope" + fields + previous + digest + record["actor"].encode()
        ).digest()

    assert previous.hex() == json.loads(header)["head"]


def test_an_edited_export_names_its_first_bad_record(perdure, server):
    perdure.run(refund_dag(server))
    name, (_, *records) = exported(perdure)
    first = next(
        record["sequence"]
        for record in records
        for call in tool_calls(record)
        if call["name"] == "issue_refund"
    )
    text, edits = re.subn(r'(amount\\?": ?)850', r"\g<1>85", (perdure.folder / name).read_text())
    assert edits > 1
    perdure.write(text, name)

    [problem] = perdure.json("verify", name, code=1)["problems"]

    assert (problem["run_id"], problem["sequence"]) == ("r1", first)
    assert f"run r1: record {first} does not match its digest" in perdure("verify", name, code=1).out


def test_a_head_that_was_noted_holds_as_the_run_grows_and_not_for_a_run_made_anew(perdure):
    dag = {"tasks": {"greet": {"value": "hello"}}}
    perdure.run(dag)
    head = perdure.json("verify", "r1")["head"]
    perdure.clear(dag)
    perdure.run(dag, "--data", "forged")

    assert perdure.json("verify", "r1", "--head", head)["head"] != head
    assert "rewritten" in perdure("verify", "r1", "--head", head, "--data", "forged", code=1).out


def test_a_head_from_before_a_purge_is_said_not_to_vouch_for_it(perdure):
    perdure.run({"tasks": {"greet": {"value": "hello"}}})
    before = perdure.json("verify", "r1")
    perdure("purge", "r1")

    said = perdure("verify", exported(perdure)[0], "--head", before["head"]).out

    assert "Purged, so without content: 1 run" in said
    assert f"vouches for records 1 to {before['records']}, and for none after" in said
    assert perdure.json("verify")["purged"] == 1


def test_verify_takes_every_run_of_the_store_beside_a_daemon(perdure):
    perdure.serve({"ticks": {"schedule": "@daily", "tasks": {"greet": {"value": 1}}}})
    perdure("backfill", "ticks", "--from", "2025-01-01", "--to", "2025-08-31", "--wait")

    verdict = perdure.json("verify")

    assert (verdict["ok"], verdict["runs"]) == (True, len(perdure.runs())) and verdict["runs"] >= 243
    assert perdure.refusal("verify", "--dag", "tick")["type"] == "NotFoundError"


def test_a_damaged_file_of_the_store_is_reported(perdure, server):
    server.tool("lookup_order").always(
        Reply("".join(hashlib.sha256(bytes([n])).hexdigest() for n in range(256)) * 8)
    )
    perdure.run(refund_dag(server))
    table = max((perdure.data / "store").glob("*.sst"), key=lambda path: path.stat().st_size)
    content = bytearray(table.read_bytes())
    content[len(content) // 2] ^= 1
    table.write_bytes(content)

    result = perdure("verify", code=1)

    assert "checksum mismatch" in result.out + result.err


def test_what_is_no_export_is_refused(perdure):
    perdure.run({"tasks": {"greet": {"value": 1}}})
    perdure.write(perdure("export", "r1", "--json").out, "array.jsonl")
    perdure.write(perdure("export", "r1").out.encode("utf-16"), "wide.jsonl")

    for path in ("array.jsonl", "wide.jsonl", "./dag.json", "/dev/null", "/dev/zero"):
        assert "first line is not that of an export" in perdure.refusal("verify", path, code=2)["message"]
    assert "No such file" in perdure.refusal("verify", "absent.jsonl", code=2)["message"]
    assert "Is a directory" in perdure.refusal("verify", "./", code=2)["message"]
    assert "./dag.json" in perdure.refusal("verify", "dag.json")["message"]
    assert "64 hexadecimal" in perdure.refusal("verify", "r1", "--head", "abc", code=2)["message"]
    assert perdure.refusal("export", "r2")["type"] == "NotFoundError"
