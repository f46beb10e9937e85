"""Files as people save and type them give the same result as a clean one, or a message with a position."""

import codecs
import json
import re

import pytest
from dags import refund_dag

CLEAN = """\
tasks:
  greet:
    shell: |
      echo "grüß $WHO"
      echo 007 🙂
    env: {WHO: dich}
"""
ANCHORED = """\
x-base: &base
  env: &env {WHO: dich}
  shell: overridden
tasks:
  greet:
    <<: *base
    shell: echo "grüß $WHO"; echo 007 🙂
"""
JSON = json.dumps({"tasks": {"greet": {"command": ["printf", "grüß dich\n007 🙂"]}}}, indent="\t")

FORMS = {
    "clean.yaml": CLEAN.encode(),
    "bom.yaml": codecs.BOM_UTF8 + CLEAN.encode(),
    "crlf.yaml": CLEAN.replace("\n", "\r\n").encode(),
    "no-last-newline.yml": CLEAN.rstrip().encode(),
    "utf-16-le.yaml": codecs.BOM_UTF16_LE + CLEAN.replace("\n", "\r\n").encode("utf-16-le"),
    "utf-16-be.yaml": codecs.BOM_UTF16_BE + CLEAN.encode("utf-16-be"),
    "anchors.yaml": ANCHORED.encode(),
    "unquoted.yaml": "tasks: {greet: {command: [printf, 'grüß dich\\n%s %s', 007, 🙂]}}".encode(),
    "tabs.json": JSON.encode(),
    "bom.json": codecs.BOM_UTF8 + JSON.encode(),
    "utf-16.json": JSON.encode("utf-16"),
}


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_result(perdure, name):
    status = perdure.json("run", perdure.write(FORMS[name], name))

    assert status.task("greet")["output"] == "grüß dich\n007 🙂"


@pytest.mark.parametrize("duration", ["5400", "5400s", "90m", "1h30m", "'5400'", "1.5h"])
def test_every_spelling_of_a_duration_means_the_same(perdure, duration):
    text = f"tasks:\n  a: {{shell: exit 1, retries: 1, retry_delay: 2h, max_retry_delay: {duration}}}\n"

    perdure.start("run", perdure.write(text, "dag.yaml")).wait_for("retries in 1h30m after")


FAULTS = {
    "misspelt key": ("tasks:\n  a:\n    value: 1\n    retires: 2\n", "4:5", '"retries"'),
    "misspelt task": (
        "tasks:\n  tickets: {value: 1}\n  b: {value: 1, depends_on: tikets}\n",
        "3:29",
        '"tickets"',
    ),
    "duplicate key": ("tasks:\n  a: {value: 1}\n  a: {value: 2}\n", "3:3", '"a"'),
    "cycle": (
        "tasks:\n  a: {value: 1, depends_on: b}\n  b: {value: 1, depends_on: a}\n",
        r"\d:\d+",
        "a -> b",
    ),
    "bad duration": ("tasks:\n  a: {value: 1, timeout: soon}\n", "2:26", "soon"),
    "unquoted template": ("tasks:\n  a:\n    value: {{ run.id }}\n", r"3:\d+", "quote"),
    "template in a script": ("tasks:\n  a:\n    shell: echo {{ run.id }}\n", r"3:\d+", "env"),
    "tab": ("tasks:\n\ta: {value: 1}\n", "2:1", "tab"),
    "latin-1": ("tasks:\n  a: {value: grüß}\n".encode("latin-1"), r"2:\d+", "UTF-8"),
    "utf-16 with no mark": (CLEAN.encode("utf-16-le"), "1:2", "byte-order mark"),
    "empty": ("", "1:1", "empty"),
}


@pytest.mark.parametrize(("content", "position", "cause"), FAULTS.values(), ids=FAULTS)
def test_a_fault_is_named_with_its_position_and_nothing_runs(perdure, content, position, cause):
    file = perdure.write(content, "dag.yaml")

    message = perdure("validate", file, code=2).err

    assert re.match(rf"dag\.yaml:{position}: ", message) and cause.lower() in message.lower()
    assert perdure.refusal("run", file, code=2) == {"type": "InvalidDagError", "message": message.strip()}
    assert not perdure.data.exists()


def test_validate_lists_every_problem_of_every_file_in_a_folder(perdure):
    perdure.write(CLEAN, "dags/good.yaml")
    perdure.write(
        "tasks:\n  a: {value: 1, retries: many}\n  b: {agent: nobody, prompt: x}\n", "dags/sub/bad.yml"
    )
    perdure.write("Not a DAG.", "dags/notes.txt")

    report = perdure.json("validate", "dags", code=2)

    verdicts = {each["file"]: [problem["line"] for problem in each["problems"]] for each in report["files"]}
    assert (report["valid"], verdicts) == (False, {"dags/good.yaml": [], "dags/sub/bad.yml": [2, 3]})


def test_validate_warns_of_a_gate_that_nobody_can_answer(perdure, server):
    result = perdure("validate", perdure.write(refund_dag(server, {"approval": "always"})))

    assert re.match(r"dag\.json:\d+:\d+: warning: .*issue_refund", result.err)
    assert server.requests == []


def test_a_key_that_is_not_known_is_refused_and_never_ignored(perdure, server):
    dag = refund_dag(server) | {"retension": "30d"}

    assert 'did you mean "retention"' in perdure.run(dag, code=2)["error"]["message"]
    assert server.requests == []
