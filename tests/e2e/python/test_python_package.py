"""The package installs with nothing else, and its client drives a daemon."""

import shutil
import subprocess
import sys

import pytest
from chatting import PNG, chat_model, desk_dag
from dags import refund_dag
from hosted import SDK

from perdure import ApiError, Client


@pytest.mark.parametrize("source", ["checkout", "git"])
def test_pip_installs_it_with_its_types_and_no_dependency(tmp_path, binary, source):
    copy = shutil.copytree(
        SDK, tmp_path / "repository/sdk/python", ignore=shutil.ignore_patterns("__pycache__")
    )
    wanted = str(copy)
    if source == "git":
        for words in (
            ["init"],
            ["add", "."],
            ["-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-m", "Add"],
        ):
            subprocess.run(["git", *words], cwd=tmp_path / "repository", check=True, capture_output=True)
        wanted = f"git+file://{tmp_path}/repository#subdirectory=sdk/python"
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-index", "--no-build-isolation"]

    subprocess.run([*pip, "--target", tmp_path / "site", wanted], check=True)

    version = subprocess.check_output([binary, "--version"], text=True).split()[1]
    assert {path.name for path in (tmp_path / "site").iterdir()} == {
        "perdure",
        f"perdure-{version}.dist-info",
    }
    assert (tmp_path / "site/perdure/py.typed").exists()
    use = "import perdure; print(perdure.tool(lambda: perdure.in_task())())"
    assert (
        subprocess.check_output([sys.executable, "-S", "-c", use], cwd=tmp_path / "site", env={})
        == b"False\n"
    )


def test_the_client_takes_a_run_through_its_approval(perdure, server):
    daemon = perdure.serve(
        {"refunds": refund_dag(server, {"approval": "always"}, on_interrupt="wait")},
        "--listen",
        "127.0.0.1:0",
    )
    client = Client(data=perdure.data)

    with client.events(run_id="r1") as events:
        assert client.trigger("refunds", run_id="r1", wait="1m")["state"] == "waiting"
        assert next(event for event in events if event["type"] == "interrupt")["run_id"] == "r1"
    [question] = client.inbox(dag="refunds")
    remote = Client(daemon.url, client.post("tokens", name="ana", role="approver")["token"])
    assert client.status("r1", omit=["interrupts", "outputs"])["interrupts"] == []
    assert remote.approve(question["id"], note="fine", omit=["interrupts"])["run_id"] == "r1"

    assert client.status("r1", wait="1m")["state"] == "success"
    assert server.tool("issue_refund").count == 1
    assert client.journal("r1", "settle")["interrupts"][0]["answer"]["note"] == "fine"
    assert client.logs("r1", "settle", after=1)["entries"]
    assert client.clear("r1", "settle", dry_run=True)["tasks"][0]["id"] == "settle"
    assert [
        dag["paused"] for dag in (client.pause("refunds"), client.unpause("refunds"), *client.dags())
    ] == [True, False, False]
    for refused, kind, status in [
        (lambda: remote.cancel("r1"), "ForbiddenError", 403),
        (lambda: client.reject(question["id"]), "ConflictError", 409),
        (lambda: client.resolve(question["id"], "not_ran"), "ConflictError", 409),
        (lambda: client.retry("r1"), "NoMatchingTaskError", 409),
        (lambda: client.resume("../dags?x"), "NotFoundError", 404),
        (lambda: Client(data=perdure.folder / "nowhere").status("r1"), "ConnectionError", None),
    ]:
        with pytest.raises(ApiError) as error:
            refused()
        assert (error.value.type, error.value.status) == (kind, status)


def test_the_client_reads_every_page(perdure):
    perdure.serve({"quick": {"tasks": {"one": {"value": 1}}}})
    client = Client(data=perdure.data)
    names = {client.trigger("quick", run_id=f"r{number}")["run_id"] for number in range(101)}

    assert sorted(run["run_id"] for run in client.runs(dag="quick")) == sorted(names)


def test_the_client_reaches_sessions_files_and_spend(perdure, server):
    dag = desk_dag(server, session="{{ params.customer }}") | {
        "budgets": {"cap": {"cost": 9, "per": "month"}}
    }
    dag["models"]["main"] |= {"price": {"input": 1, "output": 1}, "settings": {"max_tokens": 9}}
    dag["tasks"]["draw"] = {"command": ["cat", "../" + perdure.write(PNG, "logo")], "output": "file"}
    perdure.serve({"desk": dag})
    client, hold = Client(data=perdure.data), chat_model(server).hold_next()
    with client.events(run_id="r1", types=["released"]) as events:
        client.trigger("desk", run_id="r1")
        hold.wait()
        client.tell("r1", "settle", "and this")
        hold.release()
        assert next(events)["type"] == "released"

    assert [each["key"] for each in client.sessions(dag="desk")] == ["ada"]
    assert client.session("desk", "ada")["turns"][0]["answer"] == "Heard this"
    assert client.file(client.status("r1")["tasks"][1]["output"]["sha256"]) == PNG
    assert client.usage(by="day")["total"]["cost"] == next(client.budgets())["spent"] > 0
