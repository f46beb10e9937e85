"""`perdure.sleep`, `wait_for`, `ask` and `run_dag` in a task's process."""

import asyncio
from datetime import UTC, datetime, timedelta

import pytest
from hosted import Provider, gateway_dag, script_task
from postgres import on_both_stores
from replies import asks, says
from stored import store_content
from waiting import eventually

import perdure as package

OPENING = """
import asyncio, datetime, json, os, random, sys, threading, perdure
from concurrent.futures import ThreadPoolExecutor
def note(file, text="x"):
    with open(file, "a") as lines:
        lines.write(f"{text}\\n")
note("starts")
"""
CHILD = {
    "params": {"n": None},
    "output": "{{ params.n }}",
    "tasks": {
        "pay": {
            "shell": "test ! -e broken || exit 199; echo $N >> paid",
            "env": {"N": "{{ params.n }}"},
            "effect": "once",
        }
    },
}


@pytest.fixture
def dag_of(server):
    return lambda source, **keys: {"tasks": {"work": script_task(server, OPENING + source, **keys)}}


def output(status):
    return status.task("work")["output"]


def waits_of(perdure, count):
    def look():
        status = perdure.json("status", "r1", code=None)
        task = status.task("work")
        return (
            task.get("waits") if task["state"] == "waiting" and len(task.get("waits", [])) == count else None
        )

    return eventually(look, f"{count} waits")


@on_both_stores
def test_each_kind_of_wait_returns_its_result_and_no_step_runs_twice(perdure, dag_of):
    source = """
perdure.tool(lambda: note("mailed"), name="mail")()
perdure.sleep(0.01)
paid = perdure.wait_for("payment", 17, timeout="3d")
plan = perdure.ask("Which plan?", {"enum": ["basic", "pro"]})
print(json.dumps([paid, plan, perdure.run_dag("child", {"n": 5})]))
"""
    perdure.write(CHILD, "child.json")

    perdure.run(dag_of(source, output="json"), code=3)
    asked = perdure.json("signal", "payment", "17", "--payload", '{"amount": 85}', code=3).interrupt
    status = perdure.json("answer", asked["id"], "--value", "pro")

    assert (output(status), status.task("work")["attempts"]) == ([{"amount": 85}, "pro", 5], 1)
    assert (perdure.lines("mailed"), perdure.lines("paid"), len(perdure.lines("starts"))) == (["x"], ["5"], 5)


def test_equal_waits_take_signals_in_order_and_keep_them_through_a_clear(perdure, dag_of):
    dag = dag_of('print(*(perdure.wait_for("reply") for _ in range(3)))')
    perdure("signal", "reply", "--payload", "a")
    perdure.run(dag, code=3)
    perdure("signal", "reply", "--payload", "b", code=3)

    assert output(perdure.json("signal", "reply", "--payload", "c")) == "a b c"
    perdure("signal", "reply", "--payload", "d")
    assert output(perdure.clear(dag, "work")) == "a b c"
    assert [each["payload"] for each in perdure.json("signals")] == ["d"]


def test_a_wait_inside_a_read_is_not_given_to_the_next_call_of_that_read(perdure, dag_of):
    source = """
@perdure.tool(effect="read")
def next_reply():
    return [perdure.wait_for("reply"), perdure.run_dag("child", {"n": 1})]
print(*(next_reply()[0] for _ in range(3)))
"""
    perdure.write(CHILD, "child.json")
    for payload in "abc":
        perdure("signal", "reply", "--payload", payload)

    assert output(perdure.run(dag_of(source))) == "a b c"
    assert perdure.lines("paid") == ["1"] * 3


AGENT = """
import agents
from perdure.openai_agents import run_durably_sync
agents.set_default_openai_api("chat_completions")
@agents.function_tool
@perdure.tool(effect="read")
async def next_reply() -> str:
    return await perdure.wait_for_async("reply")
print(run_durably_sync(agents.Agent(name="support", instructions="support", tools=[next_reply]), PROMPT).final_output)
"""


def test_an_agents_tool_gets_each_signal_once_and_again_after_its_prompt_is_edited(perdure, server):
    provider = Provider(server, support=[asks(("next_reply", {})), asks(("next_reply", {})), says("Done.")])

    def with_prompt(prompt):
        return gateway_dag(server, script_task(server, f"PROMPT = {prompt!r}" + OPENING + AGENT))

    perdure("signal", "reply", "--payload", "a")
    perdure.run(with_prompt("Help."), code=3)
    perdure.clear(with_prompt("Help kindly."), "settle", code=3)
    status = perdure.json("signal", "reply", "--payload", "b")

    assert (status.task("settle")["output"], provider.told()) == ("Done.", ["a", "b"])
    assert provider.turns() == [1, 2, 1, 2, 3]


def test_a_timeout_a_refusal_and_a_failed_child_raise_their_own_errors(perdure, dag_of):
    source = """
for wait in (
    lambda: perdure.wait_for("never", timeout=0.01),
    lambda: perdure.ask("Quick?", timeout="10ms"),
    lambda: perdure.run_dag("slow", timeout="10ms"),
    lambda: perdure.run_dag("child", {"n": 1}),
    lambda: perdure.run_dag("missing"),
    lambda: perdure.ask("Why?"),
):
    try:
        wait()
    except perdure.WaitError as error:
        print(type(error).__name__, "private" in str(error))
"""
    perdure.write("", "dags/broken")
    perdure.serve({"own": dag_of(source), "child": CHILD, "slow": {"tasks": {"nap": {"sleep": "3d"}}}})
    perdure.trigger("own")
    [asked] = eventually(
        lambda: [each for each in perdure.json("inbox") if each["question"] == "Why?"], "Why?"
    )

    perdure("reject", asked["id"], "--note", "private")

    assert output(perdure.ended()).splitlines() == [
        *["WaitTimeoutError False"] * 3,
        *["ChildRunError False"] * 2,
        "QuestionDeclinedError True",
    ]


@pytest.mark.parametrize(
    "wrap", ["(lambda f: f)", 'perdure.tool(effect="read", name="look")'], ids=["bare", "in a read"]
)
def test_a_retry_waits_again_for_what_failed_the_script(perdure, dag_of, wrap):
    source = (
        f'print({wrap}(lambda: perdure.wait_for("go", timeout=0.01))(), perdure.run_dag("child", {{"n": 1}}))'
    )
    perdure.write(CHILD, "child.json")
    perdure.write("", "broken")
    perdure.serve({})
    perdure("run", perdure.write(dag_of(source)), "--run-id", "r1", code=None)
    assert "WaitTimeoutError" in perdure.ended().error("work")["message"]
    perdure("signal", "go", "--payload", "went")
    perdure("retry", "r1", "--wait", code=None)
    assert "ChildRunError" in perdure.ended().error("work")["message"]
    (perdure.folder / "broken").unlink()

    status = perdure.json("retry", "r1", "--wait")

    assert (output(status), perdure.lines("paid"), len(status.task("work")["children"])) == (
        "went 1",
        ["1"],
        1,
    )


def test_a_child_is_not_started_twice_by_a_clear_or_by_changed_params(perdure, dag_of):
    perdure.write(CHILD, "child.json")
    dag = dag_of('print(perdure.run_dag("child", {"n": 1}))')
    perdure.run(dag)

    assert output(perdure.clear(dag, "work")) == "1"
    status = perdure.clear(dag_of('print(perdure.run_dag("child", {"n": 2}))'), "work", code=1)

    assert (status.interrupt["kind"], perdure.lines("paid")) == ("approval", ["1"])


@pytest.mark.parametrize(
    "sleep",
    [
        "perdure.sleep(datetime.datetime.now().astimezone() + datetime.timedelta(milliseconds=10))",
        'perdure.sleep(random.random() / 100, name="jitter")',
    ],
    ids=["time", "named"],
)
def test_a_sleep_that_is_computed_anew_at_each_start_ends(perdure, dag_of, sleep):
    perdure.run(dag_of(f"for _ in range(2): {sleep}"))

    assert len(perdure.lines("starts")) == 3


def test_an_unnamed_length_that_never_repeats_fails_the_task(perdure, dag_of):
    status = perdure.run(dag_of('perdure.sleep(len(open("starts").read()) / 1e3)'), code=1)

    assert "Give the sleep a name" in status.error("work")["message"]


def test_a_short_sleep_that_is_no_longer_asked_for_does_not_pass_for_a_long_one(perdure, dag_of):
    source = 'if len(open("starts").readlines()) == 1: perdure.sleep(0.01)\nperdure.sleep("3d")\nnote("paid")'
    daemon = perdure.serve({"own": dag_of(source)})
    perdure.trigger("own")
    eventually(lambda: len(perdure.lines("dags/starts")) == 2, "the second start")
    [wait] = waits_of(perdure, 1)

    daemon.process.signal(9)
    daemon.process.finish(None)
    perdure.serve({})

    assert waits_of(perdure, 1) == [wait]
    assert datetime.fromisoformat(wait["until"]) > datetime.now(UTC) + timedelta(days=2)
    perdure("cancel", "r1")
    assert (perdure.ended()["state"], perdure.lines("dags/paid")) == ("cancelled", [])


SIDE_BY_SIDE = {
    "async": """
begun = asyncio.Event()
@perdure.tool
async def mail():
    begun.set()
    await asyncio.sleep(0.2)
    note("mailed")
async def mail_once():
    await mail()
    begun.set()
async def wait(key):
    await begun.wait()
    return await perdure.wait_for_async("go", key)
async def main():
    return await asyncio.gather(mail_once(), *map(wait, "aab"))
print(*sorted(asyncio.run(main())[1:]))
""",
    "threads": """
together = threading.Barrier(3)
perdure.tool(lambda: note("mailed"), name="mail")()
def wait(key):
    together.wait()
    return perdure.wait_for("go", key)
with ThreadPoolExecutor(3) as pool:
    print(*sorted(pool.map(wait, "aab")))
""",
}


@pytest.mark.parametrize("how", SIDE_BY_SIDE)
def test_waits_side_by_side_are_open_together(perdure, dag_of, how):
    status = perdure.run(dag_of(SIDE_BY_SIDE[how]), code=3)
    assert sorted(wait["key"] for wait in status.task("work")["waits"]) == ["a", "a", "b"]

    perdure("signal", "go", "b", "--payload", "3", code=3)
    perdure("signal", "go", "a", "--payload", "1", code=3)

    assert output(perdure.json("signal", "go", "a", "--payload", "2")) == "1 2 3"
    assert perdure.lines("mailed") == ["x"]


def test_a_script_that_swallows_the_pause_starts_no_child(perdure, dag_of):
    source = """
threading.Thread(target=threading.Event().wait, daemon=True).start()
try:
    perdure.ask("Pay?")
finally:
    perdure.run_dag("child", {"n": 1})
"""
    perdure.write(CHILD, "child.json")

    status = perdure.run(dag_of(source), code=3)

    assert ("children" not in status.task("work"), perdure.lines("paid")) == (True, [])


@pytest.mark.parametrize(
    ("source", "keys", "said"),
    [
        ('perdure.tool(lambda: perdure.ask("Why?"), name="pay")()', {}, "outcome of pay"),
        (
            "threading.Thread(target=threading.Event().wait, daemon=True).start()\n"
            'look = perdure.tool(lambda: perdure.sleep(1), name="look", effect="read")\n'
            'perdure.tool(lambda: look(), name="pay")()',
            {},
            "outcome of pay",
        ),
        ('perdure.wait_for("go")', {"effect": "once"}, "effect: once"),
        ("async def main(): perdure.sleep(1)\nasyncio.run(main())", {}, "sleep_async"),
        ('perdure.wait_for("go", None)', {}, "is None"),
        ("perdure.sleep(datetime.datetime.now())", {}, "no time zone"),
    ],
    ids=["effect", "read in effect", "once task", "event loop", "no key", "no zone"],
)
def test_a_wait_that_cannot_be_made_safely_is_refused_before_anything_waits(
    perdure, dag_of, source, keys, said
):
    status = perdure.run(dag_of(source, **keys), code=1)

    assert said in status.error("work")["message"]
    assert status["interrupts"] == []
    assert not any("waits_for" in step for step in perdure.journal("work")["steps"])


@pytest.mark.parametrize("call", ['wait_for("go", KEY)', 'run_dag("child", {"n": KEY})'])
def test_a_secret_in_a_key_or_in_params_fails_the_task_and_is_not_stored(perdure, dag_of, call):
    secret = "s3cret-value-of-the-vault"
    dag = dag_of(f'KEY = os.environ["KEY"]\nperdure.{call}')
    dag["tasks"]["work"]["env"]["KEY"] = "{{ secrets.VAULT }}"
    perdure.write(CHILD, "child.json")

    status = perdure.run(dag, env={"VAULT": secret}, code=1)

    assert status.error("work")["type"] == "MaskedSecretError"
    assert secret.encode() not in store_content(perdure.data)


def test_outside_a_task_a_sleep_sleeps_and_the_others_are_refused(monkeypatch):
    slept = []
    monkeypatch.setattr("time.sleep", slept.append)

    for length in (
        2,
        "1h 30m",
        "250ms",
        "2 days",
        "90",
        timedelta(minutes=1),
        datetime(2020, 1, 1, tzinfo=UTC),
    ):
        package.sleep(length)

    assert slept == [2, 5400, 0.25, 172800, 90, 60, 0]
    with pytest.raises(ValueError, match="neither a duration"):
        package.sleep("soon")
    for refused in (lambda: package.ask("Why?"), lambda: asyncio.run(package.run_dag_async("child"))):
        with pytest.raises(package.ApiError, match="only the process"):
            refused()


def test_the_client_sends_signals_and_answers(perdure):
    tasks = {
        "paid": {"wait_for": {"signal": "payment", "key": "17"}},
        "why": {"ask": {"question": "?", "schema": {}}},
    }
    perdure.serve({"own": {"tasks": tasks}})
    client = package.Client(data=perdure.data)

    states = [client.signal("payment", 17, {"amount": 85}, id="e1", keep="1h")["state"] for _ in range(2)]
    assert (states, [each["id"] for each in client.signals("payment", 17)]) == (["kept", "duplicate"], ["e1"])
    [asked] = client.trigger("own", run_id="r1", wait="1m")["interrupts"]
    client.answer(asked["id"], None)

    status = client.status("r1", wait="1m")
    assert (status["state"], [task["output"] for task in status["tasks"]]) == (
        "success",
        [{"amount": 85}, None],
    )
    assert list(client.signals()) == []
