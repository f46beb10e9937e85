"""How `shell` runs its script: in tasks, tools and notifications."""

import sys

import pytest
from dags import agent_dag
from replies import asks, says

PYTHON = f"#!{sys.executable}\n"


def one(script, **keys):
    return {"tasks": {"work": {"shell": script, **keys}}}


@pytest.mark.parametrize("first", ["", "#!/bin/sh\n", "#!/usr/bin/env bash\n", "#! /bin/bash -u\n"])
def test_a_script_stops_at_the_first_command_that_fails(perdure, first):
    status = perdure.run(one(first + "echo a >> ran\n(exit 7)\necho b >> ran"), code=1)

    assert "exited with code 7" in status.error("work")["message"]
    assert perdure.lines("ran") == ["a"]


@pytest.mark.parametrize(
    "script",
    [
        "false || true; echo yes",
        "set +e; false; echo yes",
        "yes yes | head -n 1",
        "if yes | grep -q y; then echo yes; else echo no; fi",
        "\n#!/bin/bash\n[[ $LINENO == 2 ]] && echo yes",
        "#!/usr/bin/env -S bash -u\n[[ $- == *u* ]] && echo yes",
        "#!/usr/bin/env python3\r\nprint('yes')\r\n",
    ],
)
def test_scripts_that_succeed(perdure, script):
    assert perdure.run(one(script)).task("work")["output"] == "yes"


def test_a_pipeline_fails_as_a_whole_where_the_script_asks_for_that(perdure):
    perdure.run(one("#!/bin/bash\nset -o pipefail\nfalse | cat\necho b >> ran"), code=1)

    assert perdure.lines("ran") == []


def test_the_command_sh_stays_as_it_is(perdure):
    dag = {"tasks": {"work": {"command": ["/bin/sh", "-c", "#!/bin/false\nfalse; echo yes"]}}}

    assert perdure.run(dag).task("work")["output"] == "yes"


def test_a_file_with_crlf_line_ends(perdure):
    text = b"tasks:\r\n  work:\r\n    shell: |\r\n      #!/bin/bash\r\n      [[ a ]]\r\n      echo yes\r\n"

    status = perdure.json("run", perdure.write(text, "dag.yaml"))

    assert status["tasks"][0]["output"] == "yes"


@pytest.mark.parametrize(("end", "code"), [("", 0), ("import os; os.kill(os.getpid(), 9)", 1)])
def test_an_interpreter_gets_the_tasks_input_and_leaves_no_file(perdure, end, code):
    temporary = perdure.folder / "temporary"
    temporary.mkdir()
    script = PYTHON + f"import sys\nprint(sys.stdin.read().upper(), __file__)\n{end}"
    dag = one(script, stdin="heard")

    perdure.run(dag, env={"TMPDIR": str(temporary)}, code=code)

    assert f"HEARD {temporary}/" in perdure("logs", "r1", "work").out
    assert list(temporary.iterdir()) == []


def test_what_python_prints_is_logged_before_it_is_killed(perdure):
    perdure.run(one(PYTHON + "import os\nprint('stage', 2)\nos.kill(os.getpid(), 9)"), code=1)

    assert "stage 2" in perdure("logs", "r1", "work").out


@pytest.mark.parametrize(
    ("line", "problem"), [("#!/no/such", 'cannot run "/no/such"'), ("#!", "names no interpreter")]
)
def test_an_interpreter_that_is_missing_is_named(perdure, line, problem):
    error = perdure.run(one(line + "\necho a"), code=1).error("work")

    assert error["type"] == "ConfigurationError" and problem in error["message"]


def test_tools_and_notifications_run_in_the_same_way(perdure, server):
    tools = {
        "double": {
            "shell": PYTHON + "import json, sys\nprint(2 * json.load(sys.stdin)['n'])",
            "effect": "read",
        },
        "copy": {"shell": "cp missing.csv copy.csv\necho copied", "effect": "read"},
    }
    server.model().script(asks(("double", {"n": 21}), ("copy", {})), says("Done."))
    note = PYTHON + "import json, sys\nprint(json.load(sys.stdin)['type'], file=open('told', 'w'))"

    perdure.run(agent_dag(server, tools) | {"notify": [{"on": "run_success", "shell": note}]})

    doubled, copied = server.model().requests[-1].results
    assert doubled == "42\n" and "tool_failed" in copied and "copied" not in copied
    assert perdure.lines("told") == ["run_success"]
