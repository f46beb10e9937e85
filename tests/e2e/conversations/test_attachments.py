"""Files that go to a model with its prompt, and bytes that tasks and tools return."""

import base64
import hashlib
import json
import os
import shutil
import subprocess

import pytest
from chatting import PDF, PNG, chat_model, desk_dag, params, said
from postgres import on_both_stores
from replies import Reply, provider_error
from stored import store_content
from waits import kill_and_serve, short_lease


def sent(server, content):
    return base64.b64encode(content) in chat_model(server).requests[-1].body


def digest(content):
    return hashlib.sha256(content).hexdigest()


def bytes_of(perdure, content):
    command = [perdure.binary, "file", digest(content)]
    return subprocess.run(
        command, cwd=perdure.folder, env=perdure.env, capture_output=True, check=False
    ).stdout


@on_both_stores
def test_paths_urls_and_outputs_reach_the_model(perdure, server):
    perdure.write(PDF, "in/a b.pdf")
    perdure.write("Größe: 3\r\n".encode("utf-16"), "notes.txt")
    perdure.write(PNG + b"made", "made.bin")
    server.tool("logo").always(Reply(PNG, headers={"Content-Type": "text/html; charset=latin1"}))
    outputs = ["{{ tasks.draw.output }}", "{{ tasks.count.output }}"]
    attachments = ["in/{{ params.text }}", "notes.txt", server.tool("logo").url, *outputs]
    dag = desk_dag(server, attachments=attachments, depends_on=["draw", "count"])
    dag["tasks"] |= {"draw": {"shell": "cat made.bin", "output": "file"}, "count": {"shell": "echo 4711"}}

    status = perdure.run(dag, *params("a b.pdf"))

    assert sent(server, PDF) and sent(server, PNG) and sent(server, PNG + b"made")
    [text] = said(chat_model(server).requests[0])
    assert "Größe: 3" in text and "4711" in text
    made = {"sha256": digest(PNG + b"made"), "size": len(PNG) + 4, "type": "image/png", "name": "draw"}
    assert status.task("draw")["output"] == made and bytes_of(perdure, PNG + b"made") == PNG + b"made"
    assert digest(PDF) in perdure("journal", "r1", "settle").out


@on_both_stores
def test_a_file_is_read_once_through_a_kill_and_a_retry_and_anew_after_a_clear(perdure, server):
    server.tool("invoice").next(Reply(PDF), Reply(PDF + b"corrected"))
    dag = desk_dag(server, attachments=server.tool("invoice").url)
    daemon = perdure.serve({"desk": dag}, *short_lease(perdure))
    hold = chat_model(server).hold_next()
    chat_model(server).next(provider_error(400))
    perdure.trigger("desk")
    hold.wait()

    kill_and_serve(perdure, daemon)
    assert perdure.ended()["state"] == "failed"
    perdure("retry", "r1", "--wait")

    assert server.tool("invoice").count == 1 and sent(server, PDF)
    perdure("clear", "r1", "settle", "--wait")
    assert sent(server, PDF + b"corrected")


def test_a_replay_and_a_fork_need_no_file_but_the_stored_one(perdure, server):
    perdure.write(PDF, "a.pdf")
    perdure.run(desk_dag(server, attachments="a.pdf"))
    (perdure.folder / "a.pdf").unlink()
    perdure("replay", "r1", "--file", "dag.json")
    perdure("fork", "r1", "--run-id", "f1")
    perdure("purge", "r1")
    perdure("fork", "f1", "--param", "text=another")
    assert chat_model(server).count == 2 and sent(server, PDF) and perdure.json("verify")["ok"]


@pytest.mark.parametrize("name", ["../private.txt", "/etc/hostname", "link.txt", ".env", "x/../other.txt"])
def test_text_in_a_path_stays_in_its_folder(perdure, server, name):
    perdure.write("private", "private.txt")
    perdure.write("of another customer", "in/other.txt")
    perdure.write("KEY=private", "in/.env")
    (perdure.folder / "in/link.txt").symlink_to("../private.txt")

    error = perdure.run(desk_dag(server, attachments="in/{{ params.text }}"), *params(name), code=1).error(
        "settle"
    )

    assert error["type"] == "AttachmentError" and "must name a file within" in error["message"]
    assert chat_model(server).count == 0


def test_a_value_is_never_taken_for_a_path(perdure, server):
    perdure.write("private", "private.txt")
    status = perdure.run(desk_dag(server, attachments="{{ params.text }}"), *params("private.txt"), code=1)
    assert "name its folder" in status.error("settle")["message"]
    unplaced = perdure.write(desk_dag(server, attachments="{{ params.text }}.pdf"))
    assert "must name the folder" in perdure("validate", unplaced, code=2).err


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("a.zip", "takes only PDF, PNG"),
        ("missing", "No such file"),
        ("pipe", "not a file"),
        ("huge", "32 MiB"),
    ],
)
def test_what_cannot_be_sent_is_a_clear_error(perdure, server, name, words):
    perdure.write(b"PK\x03\x04\x00\x00\xff\x00", "a.zip")
    os.mkfifo(perdure.folder / "pipe")
    os.truncate(perdure.folder / perdure.write(PDF, "huge"), 33 << 20)
    error = perdure.run(desk_dag(server, attachments=name), code=1).error("settle")
    assert name in error["message"] and words in error["message"]
    assert chat_model(server).count == 0


def test_a_tools_image_reaches_the_model_and_its_other_bytes_are_kept(perdure, server):
    dag = desk_dag(server, {"output": "file"})
    server.tool("issue_refund").next(Reply(PNG), Reply(b"\x00\xff", headers={"Content-Type": "audio/ogg"}))
    perdure.run(dag, *params("refund 17"))
    assert sent(server, PNG)

    perdure.run(dag, *params("refund 18"), run="r2")

    assert json.loads(chat_model(server).requests[-1].results[0])["type"] == "audio/ogg"
    assert bytes_of(perdure, b"\x00\xff") == b"\x00\xff"


@pytest.mark.parametrize("script", ['printf "%%PDF-$KEY"', 'echo "$KEY" | iconv -t UTF-16'])
def test_bytes_with_a_secret_are_not_kept(perdure, script):
    task = {"shell": script, "env": {"KEY": "{{ secrets.KEY }}"}, "output": "file"}
    status = perdure.run({"tasks": {"make": task}}, env={"KEY": "sk-never-stored"}, code=1)
    assert status.error("make")["type"] == "MaskedSecretError"
    assert b"sk-never" not in store_content(perdure.data)


@on_both_stores
def test_bytes_are_stored_once_and_go_with_the_last_run_that_has_them(perdure, server):
    perdure.write(PDF, "a.pdf")
    for run in ("r1", "r2"):
        perdure.run(desk_dag(server, attachments=["a.pdf", "./a.pdf"]), run=run)
    is_local = "PERDURE_STORE" not in perdure.env
    assert not is_local or store_content(perdure.data).count(PDF) == 1

    perdure("purge", "r1")
    assert bytes_of(perdure, PDF) == PDF and perdure.json("verify")["ok"]
    perdure("purge", "r2")

    assert "has no file" in perdure("file", digest(PDF), code=1).err
    assert not is_local or PDF not in store_content(perdure.data)


def test_an_export_has_the_bytes_and_a_change_to_them_shows(perdure, server):
    perdure.write(PDF, "a.pdf")
    perdure.run(desk_dag(server, attachments="a.pdf"))
    *records, file = perdure("export", "r1").out.splitlines(keepends=True)
    assert base64.b64decode(json.loads(file)["base64"]) == PDF
    assert perdure.json("verify", perdure.write("".join([*records, file]), "whole.jsonl"))["ok"]

    for last in ("", file.replace("JVBERi0x", "JVBERi0y")):
        assert "file" in str(
            perdure.json("verify", perdure.write("".join([*records, last]), "x.jsonl"), code=1)
        )


def test_bytes_go_through_a_backup_into_postgresql(perdure, server, database):
    perdure.write(PDF, "a.pdf")
    perdure.run(desk_dag(server, attachments="a.pdf"))
    perdure("backup", "saved")
    shutil.rmtree(perdure.data)
    perdure.env["PERDURE_STORE"] = database

    perdure("restore", "saved")

    assert bytes_of(perdure, PDF) == PDF and perdure.json("verify")["ok"]
