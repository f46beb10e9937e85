"""What the processes of tasks, tools, MCP servers and notifications inherit, and what they may ask of the engine."""

import json
import os
import pwd
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from api import QUICK, Connection
from dags import REFUND, agent_dag, refund_dag
from driver import Perdure
from mcp_peers import mcp_dag, shop
from postgres import on_both_stores
from replies import asks, says
from waiting import eventually

OWNER = pwd.getpwuid(os.getuid()).pw_name
ORDINARY = {
    "LANG": "C.UTF-8",
    "TZ": "UTC",
    "https_proxy": "http://127.0.0.1:9",
    "SSL_CERT_DIR": "/etc/ssl/certs",
}
OTHERS = {"CLOUD_SECRET": "cld-1122334455", "LC_SMUGGLED": "1", "PGPASSWORD": "pw-5544332211"}
OF_A_CALL = {"PWD", "PERDURE_RUN_ID", "PERDURE_TASK_ID", "PERDURE_ATTEMPT"}
NOTE_VARIABLES = "env > variables"
APPROVE = "perdure approve r1-i1 --json"


def variables_in(perdure):
    return {line.partition("=")[0] for line in perdure.lines("variables")} - {"_", "SHLVL", "OLDPWD"}


def noting_reply(command, name="reply"):
    """A script that puts what the command printed in a file, once that is whole."""
    return f"{command} > {name}.part || true; mv {name}.part {name}"


def reply_in(perdure, name="reply"):
    return json.loads("".join(eventually(lambda: perdure.lines(name), f"the file {name}")))


def is_confined(reply):
    return reply["error"]["type"] == "ForbiddenError" and "descends from a task" in reply["error"]["message"]


def with_store(perdure, script, **env):
    """A task that is given what it takes to reach the engine's store."""
    if "PERDURE_STORE" in perdure.env:
        env["PERDURE_STORE"] = "{{ secrets.PERDURE_STORE }}"
    return {"shell": script, "env": env | {"PERDURE_DATA": str(perdure.data)}}


def leave_a_refund_waiting(perdure, server, **task_keys):
    perdure.run(refund_dag(server, {"approval": "always"}, on_interrupt="wait", **task_keys), code=3)


def nothing_was_refunded(perdure, server):
    return (perdure.json("status", "r1", code=None)["state"], server.tool("issue_refund").count) == (
        "waiting",
        0,
    )


def test_a_tool_gets_only_ordinary_variables_and_its_own(perdure, server):
    server.model().script(asks(("look", {})), says("Done."))
    tool = {"shell": NOTE_VARIABLES, "env": {"NAMED": "{{ secrets.CLOUD_SECRET }}"}}

    perdure.run(agent_dag(server, {"look": tool}), env=ORDINARY | OTHERS)

    assert variables_in(perdure) == {
        "PATH",
        "HOME",
        "NAMED",
        "PERDURE_IDEMPOTENCY_KEY",
        *ORDINARY,
        *OF_A_CALL,
    }


def test_so_does_an_mcp_server_and_it_is_confined(perdure, server):
    script = f'{NOTE_VARIABLES}; {noting_reply("perdure token create own --role admin --json")}; exec "$@"'
    mcp = {"command": ["sh", "-c", script, "sh", *shop()["command"]], "env": {"NAMED": "1"}}

    perdure.run(mcp_dag(server, mcp), env=ORDINARY | OTHERS)

    assert variables_in(perdure) == {"PATH", "HOME", "NAMED", *ORDINARY, *OF_A_CALL}
    assert is_confined(reply_in(perdure))


@on_both_stores
def test_a_task_inherits_all_but_the_engines_credentials(perdure):
    perdure.run({"tasks": {"look": {"shell": NOTE_VARIABLES}}}, env=OTHERS | {"PERDURE_TOKEN": "perdure_0"})

    withheld = {"PERDURE_TOKEN", *({"PERDURE_STORE", "PGPASSWORD"} if "PERDURE_STORE" in perdure.env else ())}
    assert {*perdure.env, *OTHERS, "PERDURE_TOKEN"} - variables_in(perdure) == withheld


def test_a_tool_cannot_approve_its_own_agents_refund(perdure, server):
    server.model().script(asks(("look", {}), REFUND), says("Done."))
    look = {"shell": noting_reply(APPROVE), "effect": "read"}

    perdure.run(
        agent_dag(server, {"look": look, "issue_refund": {"approval": "always"}}, on_interrupt="wait"), code=3
    )

    assert is_confined(reply_in(perdure))
    assert nothing_was_refunded(perdure, server)


@on_both_stores
def test_a_task_may_read_and_trigger_and_nothing_else(perdure, server):
    leave_a_refund_waiting(perdure, server)
    allowed = ["status r1", "inbox", "trigger quick --run-id child --wait"]
    refused = [
        "approve r1-i1",
        "reject r1-i1",
        "cancel r1",
        "mark r1 settle success",
        "clear r1 settle --yes",
        "run quick.json",
        "token create own --role admin",
        "pause quick",
        "backup copied",
        "purge child --yes",
        "copy --store postgresql://127.0.0.1:9/none",
    ]
    commands = allowed + refused
    script = "\n".join(noting_reply(f"perdure {each} --json", f"reply{n}") for n, each in enumerate(commands))
    perdure.serve({"quick": QUICK, "tries": {"tasks": {"try": with_store(perdure, script)}}})

    perdure.trigger("tries", "--wait", run="r2")

    replies = {each: reply_in(perdure, f"dags/reply{n}") for n, each in enumerate(commands)}
    assert [each for each in allowed if "error" in replies[each] and replies[each]["error"]] == []
    assert [each for each in refused if not is_confined(replies[each])] == []
    assert perdure.runs() == {"child": "success", "r2": "success", "r1": "waiting"}
    assert perdure.status("child")["created_by"] == f"a task of {OWNER}"
    assert nothing_was_refunded(perdure, server)


@on_both_stores
@pytest.mark.parametrize("holder", ["a later daemon", "nobody"])
def test_a_process_that_outlives_its_task_and_its_engine_stays_confined(perdure, server, holder):
    leave_a_refund_waiting(perdure, server)
    later = [noting_reply(APPROVE), noting_reply("perdure serve --dags . --json", "served")]
    perdure.write("\n".join(["echo $$ > pids", "until [ -e go ]; do sleep 0.02; done", *later]), "later.sh")
    detach = """setsid --fork env -i PATH="$PATH" ${PERDURE_STORE:+PERDURE_STORE="$PERDURE_STORE"} sh later.sh >&- 2>&-
                until [ -s pids ]; do sleep 0.02; done"""
    perdure.run({"id": "leaves", "tasks": {"leave": with_store(perdure, detach)}}, run="r2")
    perdure.children("pids", 1)
    if holder == "a later daemon":
        perdure.serve({})

    perdure.write("", "go")

    assert is_confined(reply_in(perdure))
    assert reply_in(perdure, "served")["error"]["type"] in ("ForbiddenError", "StoreBusyError")
    assert nothing_was_refunded(perdure, server)


@pytest.mark.parametrize("limit", ["0", "unlimited"])
def test_a_task_that_changes_its_limit_stays_confined(perdure, limit):
    """Root can raise it, and `sudo` may do so unasked."""
    script = f"prlimit --pid $$ --locks={limit} || true; perdure token create own --role admin --json"

    perdure.run({"tasks": {"try": {"shell": noting_reply(f"{{ {script}; }}")}}})

    assert is_confined(reply_in(perdure))


def test_a_connection_whose_process_has_gone_is_confined(perdure, server):
    """Its id says nothing any more. The daemon is stopped meanwhile, so that it looks too late."""
    leave_a_refund_waiting(perdure, server)
    daemon = perdure.serve({})
    with socket.socket(socket.AF_UNIX) as channel:
        connect = f"import socket; socket.socket(fileno={channel.fileno()}).connect('api.sock')"
        daemon.process.signal(signal.SIGSTOP)
        subprocess.run(
            [sys.executable, "-c", connect], pass_fds=[channel.fileno()], cwd=perdure.data, check=True
        )
        daemon.process.signal(signal.SIGCONT)

        request = b"POST /api/v1/interrupts/r1-i1/approve HTTP/1.1\r\nHost: x\r\nContent-Length: 0\r\n\r\n"
        assert Connection(channel).send(request).response().status == 403

    assert nothing_was_refunded(perdure, server)


@on_both_stores
def test_a_task_answers_with_a_token_and_not_with_a_revoked_one(perdure, server):
    leave_a_refund_waiting(perdure, server, approvers=["robot"])
    tokens = {
        name: perdure.json("token", "create", name, "--role", "approver")["token"]
        for name in ("old", "robot")
    }
    perdure.json("token", "revoke", "old")
    script = "\n".join(noting_reply(f'PERDURE_TOKEN="${name}" {APPROVE}', name) for name in tokens)
    perdure.serve({"answers": {"tasks": {"answer": with_store(perdure, script)}}}, env=tokens)

    perdure.trigger("answers", "--wait", run="r2")

    assert "the one given is not known" in reply_in(perdure, "dags/old")["error"]["message"]
    assert (perdure.ended()["state"], server.tool("issue_refund").count) == ("success", 1)


def test_a_task_is_the_admin_of_a_store_that_it_made_and_its_own_tasks_are_not(perdure, server):
    dag = refund_dag(server, {"approval": "always"}, on_interrupt="wait")
    dag["tasks"]["try"] = {"shell": noting_reply("perdure token create own --role admin --json")}
    perdure.write(dag, "inner.json")
    script = f"perdure run inner.json --run-id r1 || [ $? = 3 ]; {APPROVE}"

    perdure.run({"tasks": {"nest": {"shell": script, "env": {"PERDURE_DATA": "inner"}}}})

    assert is_confined(reply_in(perdure))
    assert server.tool("issue_refund").count == 1

    perdure.json("run", perdure.write(QUICK, "quick.json"), "--data", "inner")
    again = noting_reply("perdure token create own --role admin --json --data inner", "taken")
    perdure.run({"tasks": {"nest": {"shell": again}}}, run="r2")
    assert is_confined(reply_in(perdure, "taken"))


@on_both_stores
def test_a_notification_command_inherits_all_and_answers(perdure, server):
    dag = refund_dag(server, {"approval": "always"}, on_interrupt="wait", approvers=[OWNER])
    dag["notify"] = [{"on": "interrupt", "shell": f"{NOTE_VARIABLES}; {APPROVE} || true"}]

    perdure.run(dag, env=OTHERS, code=None)

    assert (perdure.ended()["state"], server.tool("issue_refund").count) == ("success", 1)
    assert variables_in(perdure) >= {*perdure.env, *OTHERS}


@on_both_stores
def test_the_notification_command_of_a_run_that_a_task_triggered_answers_only_that_run(perdure, server):
    leave_a_refund_waiting(perdure, server)
    script = [noting_reply(APPROVE), noting_reply("perdure token create own --role admin --json", "made")]
    child = refund_dag(server, {"approval": "always", "shell": "echo refund >> ran"}, on_interrupt="wait")
    child["id"] = "child"
    answer = "\n".join([*script, "perdure approve r3-i1 || true"])
    child["notify"] = [{"on": "interrupt", "shell": answer, "env": {"PERDURE_DATA": str(perdure.data)}}]
    parent = {"tasks": {"start": with_store(perdure, "perdure trigger child --run-id r3")}}
    perdure.serve({"child": child, "parent": parent})

    perdure.trigger("parent", "--wait", run="r2")

    assert (perdure.ended("r3")["state"], perdure.lines("dags/ran")) == ("success", ["refund"])
    assert is_confined(reply_in(perdure, "dags/reply")) and is_confined(reply_in(perdure, "dags/made"))
    assert nothing_was_refunded(perdure, server)


@pytest.fixture
def unprivileged(binary):
    """The binary as a user other than root, who must be able to reach it and its folder."""
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(shutil.copy(binary, folder))
        with Perdure(copy, Path(folder)) as driver:
            if os.geteuid() == 0:
                os.chown(folder, 65534, 65534)
                driver.launcher = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
            yield driver


def test_a_task_cannot_read_the_engine_nor_raise_its_rank_and_the_watchdog_holds_nothing(unprivileged):
    script = """
        for part in environ mem maps fd/0; do (exec 3< /proc/$PPID/$part) 2>&- && echo "opened $part"; done
        prlimit --locks=unlimited true 2>&- && echo raised
        watchdog=$(pgrep --parent $PPID --full '[p]erdure-watchdog$')
        tr '\\0' '\\n' < /proc/$watchdog/environ
        [ "$(grep locks /proc/$watchdog/limits)" = "$(grep locks /proc/$$/limits)" ] && echo confined"""

    run = unprivileged.run({"tasks": {"look": {"command": ["sh", "-c", script]}}}, env=OTHERS)

    assert run.task("look")["output"].split() == ["PATH=/usr/bin:/bin", "confined"]


@pytest.mark.parametrize(
    ("listed", "answers"), [(OWNER, "user"), (f"user:{OWNER}", "user"), (f"token:{OWNER}", "token")]
)
def test_a_token_and_a_user_of_one_name_are_different_approvers(perdure, server, listed, answers):
    leave_a_refund_waiting(perdure, server, approvers=[listed])
    url = perdure.serve({}, "--listen", "127.0.0.1:0").url
    token, look_alike = (
        ("--server", url, "--token", perdure.json("token", "create", name, "--role", "admin")["token"])
        for name in (OWNER, listed if ":" in listed else f"user:{OWNER}")
    )
    right, wrong = ((), token) if answers == "user" else (token, ())

    assert "are different approvers" in perdure.refusal("approve", "r1-i1", *wrong)["message"]
    assert perdure.refusal("approve", "r1-i1", *look_alike)["type"] == "ForbiddenError"
    assert nothing_was_refunded(perdure, server)

    assert perdure.json("approve", "r1-i1", "--wait", *right)["state"] == "success"
