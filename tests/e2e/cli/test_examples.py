"""Every example runs, and so do the README's commands."""

import re
import shlex
import shutil
import signal
import sys
from pathlib import Path

from hosted import SDK
from mcp_peers import node_tools
from processes import Process
from provider_apis import REPLIES
from replies import Reply, asks, says
from waiting import eventually

PROJECT = Path(__file__).parents[3]


def run_script(perdure, *command):
    return Process(list(command), perdure.folder, perdure.env, False).finish(0)


def test_each_example_has_a_test_here():
    examples = {path.name for path in (PROJECT / "examples").iterdir()}
    examples.discard("library")  # test_library.py builds and runs it.
    assert examples == {
        "refund",
        "chat-approval",
        "branching.yaml",
        "nightly.yaml",
        "research.yaml",
        "files",
        "data_check.yaml",
        "python",
        "support-desk",
        "order",
        "invoices",
    }


def test_the_demo_tells_the_story_of_the_deferred_refund(perdure):
    told = run_script(perdure, str(PROJECT / "examples/refund/demo.sh")).out
    assert "The model in this demo is scripted" in told
    assert "issue_refund (support) needs approval" in told
    assert re.findall(r"Refunds sent so far: (\d+)", told) == ["0", "1", "1"]
    assert re.search(r"lookup_order \(support\) +replayed", told)


def test_the_chat_is_asked_and_its_answer_sends_one_refund(perdure):
    told = run_script(perdure, str(PROJECT / "examples/chat-approval/demo.sh")).out
    assert 'needs approval for {"order":"17","amount":850}; approve or reject demo-i1' in told
    assert "eve may not answer" in told
    assert "Refused: interrupt demo-i1 was already closed as approved by chat (ana)" in told
    assert re.findall(r"Refunds sent so far: (\d+)", told) == ["0", "1"]


def test_the_order_is_checked_undone_and_retried(perdure):
    told = run_script(perdure, str(PROJECT / "examples/order/demo.sh")).out
    undone = "charge reserve release refund"
    assert re.findall(r"The books: (.*)", told) == [undone, f"{undone} charge reserve ship"]


def test_the_support_desk_closes_two_tickets_in_turn(perdure):
    """tests/e2e/triggers/test_support_desk.py takes it through crashes."""
    told = run_script(perdure, str(PROJECT / "examples/support-desk/demo.sh")).out
    assert re.findall(r'"state":"(\w+)"', told) == ["started", "duplicate", "started", *["signalled"] * 4]
    assert re.findall(r"Refunds sent so far: (\d+)", told) == ["0", "2"]
    assert "We have refunded order 17." in told and "We have refunded order 18." in told


def serve_invoices(perdure, *edits):
    """Drops two scans of the sample into the inbox."""
    dags = shutil.copytree(PROJECT / "examples/invoices", perdure.folder / "dags")
    for old, new in edits:
        perdure.write((dags / "invoices.yaml").read_text().replace(old, new), "dags/invoices.yaml")
    perdure.serve({})
    for name in ("first", "copy"):
        perdure.write(
            f"{(dags / 'samples/northwind-2041.pdf').read_text()}% {name}\n", f"dags/inbox/{name}.pdf"
        )


def test_an_invoice_that_arrives_twice_is_booked_once(perdure):
    serve_invoices(perdure)
    eventually(lambda: list(perdure.runs().values()) == ["success"] * 2, "both runs")
    assert len(perdure.lines("dags/books.jsonl")) == 1


def test_invoices_wait_once_the_days_budget_is_spent(perdure, server):
    endpoint = server.tool("provider")
    endpoint.always(Reply(REPLIES["anthropic"](1, "Read.", None) | {"usage": {"output_tokens": 15_000}}))
    real = f"base_url: {endpoint.url}\n    api: anthropic"
    serve_invoices(
        perdure, ("model: offline", "model: real"), ("api: anthropic", real), ("cost: 5", "cost: 0.3")
    )

    def reasons():
        return [perdure.status(run).task("read")["reason"] or "" for run in perdure.runs()]

    eventually(lambda: any("waits for its budget" in reason for reason in reasons()), "a run to wait")
    [request] = endpoint.requests
    assert request.json["messages"][0]["content"][0]["type"] == "document"


def test_branching_takes_one_branch(perdure):
    example = str(PROJECT / "examples/branching.yaml")
    assert perdure.json("run", example).task("verdict")["output"] == "accepted 3 amounts"
    over = perdure.json("run", example, "--param", "amounts=[40, 700]")
    assert over.task("verdict")["output"] == "700 is over the limit"
    assert over.states["accept"] == "skipped"


def test_nightly_refunds_each_order(perdure):
    status = perdure.json("run", str(PROJECT / "examples/nightly.yaml"))
    assert status.task("refund[T-18]")["output"] == "refunded 19.99"
    assert [each["state"] for each in status.task("report")["output"]] == ["success", "success"]


def test_research_asks_an_inner_agent(perdure, server):
    shutil.copy(PROJECT / "examples/research.yaml", perdure.folder)
    model = server.model("m")
    model.script(says("unused"), says("unused"))
    model.at_turn(
        1, asks(("reader", {"input": "research.yaml"})), asks(("read_start", {"name": "research.yaml"}))
    )
    model.at_turn(2, says("An example."), says("One file: an example."))
    status = perdure.json(
        "run", "research.yaml", "--run-id", "r1", "--param", f"base_url={model.url}", "--param", "model=m"
    )
    assert status.task("answer")["output"] == "One file: an example."
    results = [step.get("result", "") for step in perdure.journal("answer")["steps"]]
    assert any("A real model, with an agent as a tool" in result for result in results)


def test_the_python_agent_refunds_once_approved(perdure, server):
    shutil.copytree(
        PROJECT / "examples/python", perdure.folder / "python", ignore=shutil.ignore_patterns("*.txt")
    )
    perdure.env |= {
        "PATH": f"{Path(sys.executable).parent}:{perdure.env['PATH']}",
        "PYTHONPATH": str(SDK / "src"),
    }
    model = server.model("m")
    model.script(
        asks(("lookup_order", {"order": "17"})),
        asks(("issue_refund", {"order": "17", "amount": 850})),
        says("Done."),
    )
    params = ["--param", f"base_url={model.url}", "--param", "model=m"]
    perdure("run", "python/support.yaml", "--run-id", "r1", *params, code=3)
    assert perdure.json("approve", "r1-i1").task("settle")["output"] == "Done."
    assert (model.turns, perdure.lines("python/refunds.txt")) == ([1, 2, 3], ["17 850.0"])


def test_the_data_check_branches_on_a_corrected_verdict(perdure):
    status = perdure.json("run", str(PROJECT / "examples/data_check.yaml"))
    assert status.task("check")["output"] == {"ok": False, "problems": ["1 order has a negative amount"]}
    assert status.task("hold")["output"] == "Held back: 1 order has a negative amount"
    assert status.states["publish"] == "skipped"


def test_the_file_agent_reads_freely_and_writes_once_approved(perdure):
    node_tools(perdure)
    shutil.copytree(
        PROJECT / "examples/files", perdure.folder / "files", ignore=shutil.ignore_patterns("summary.md")
    )
    summary = perdure.folder / "files/notes/summary.md"
    waiting = perdure.json("run", "files/summarise.yaml", "--run-id", "r1", code=3).interrupt
    assert (waiting["tool"], summary.exists()) == ("write_file", False)
    results = [step.get("result", "") for step in perdure.journal("summarise")["steps"]]
    assert any("The nightly export failed" in result for result in results)
    assert perdure.json("approve", waiting["id"])["state"] == "success"
    assert summary.read_text() == waiting["arguments"]["content"]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def test_the_readme_sends_one_email(perdure):
    readme = PROJECT / "README.md"
    perdure.write(blocks(readme, "yaml")[0], "hello.yaml")
    building, using, *_ = blocks(readme, "sh")
    told = run_script(perdure, "bash", "-e", "-c", using).out
    assert re.search(r"send_email \(greeter\) +reused", told)
    assert (perdure.folder / "outbox.txt").read_text().count("ana@example.com") == 1
    # These tests are running under one of them, so the others can only be looked up.
    offered = run_script(perdure, str(PROJECT / "dev"), "help").out
    for command in re.findall(r"^\./dev (\w+)", building, re.MULTILINE):
        assert f"\n  {command} " in offered


def test_the_readmes_daemon_runs_the_starter_project(perdure):
    init, serve, *others = blocks(PROJECT / "README.md", "sh")[2].splitlines()
    run_script(perdure, "bash", "-c", init)
    daemon = perdure.start(*shlex.split(serve.partition("&")[0])[1:])
    daemon.wait_for("ready")
    told = run_script(perdure, "bash", "-e", "-c", "\n".join(others)).out
    assert "Order 17 has shipped." in told
    daemon.signal(signal.SIGTERM)
    daemon.finish(0)


def test_the_whole_dags_in_the_manual_are_valid(perdure):
    dags = [
        text
        for page in (PROJECT / "docs").glob("*.md")
        for text in blocks(page, "yaml")
        if text.startswith("id: ")
    ]
    assert dags
    for text in dags:
        perdure("validate", perdure.write(text, "page.yaml"))
