"""`@perdure.tool` on plain functions, in a task's process."""

import pytest
from hosted import calls_made, gateway_dag, script_task
from replies import HANG_UP, Reply, asks, says
from stored import store_content
from waiting import eventually

OPENING = """
import asyncio, dataclasses, json, os, sys, perdure
from shop import send
FIRST = os.environ["PERDURE_ATTEMPT"] == "1"
"""


@pytest.fixture(autouse=True)
def tools(server):
    for name in ("charge", "look", "mail", "refund"):
        server.tool(name)


def dag_of(server, source, **keys):
    return {
        "tasks": {
            "settle": script_task(server, OPENING + source, **{"retries": 1, "retry_delay": "0s", **keys})
        }
    }


def test_sync_and_async_results_replay_with_their_types(perdure, server):
    source = """
@dataclasses.dataclass
class Receipt:
    order: str
    parts: tuple
@perdure.tool
def refund(order, amount=5):
    send("refund", key=perdure.idempotency_key())
    return Receipt(order, (amount, b"x"))
@perdure.tool(effect="read")
async def look(order):
    return send("look", order=order)
async def look_all():
    return await asyncio.gather(*(look(str(n)) for n in range(40)))
assert asyncio.run(look_all())[7] == 'look did {"order": "7"}'
print(refund("17") if FIRST else refund(amount=5, order="17"))
sys.exit(FIRST)
"""
    status = perdure.run(dag_of(server, source))

    assert status.task("settle")["output"] == "Receipt(order='17', parts=(5, b'x'))"
    assert calls_made(server) == {"look": 40, "refund": 1}
    assert len(server.tool("refund").arguments[0]["key"]) == 32


@pytest.mark.parametrize(("options", "calls"), [("", 1), ("on_error='fail'", 2), ("effect='idempotent'", 2)])
def test_a_call_that_raised_runs_again_only_if_that_is_safe(perdure, server, options, calls):
    source = f"""
class Declined(Exception):
    def __init__(self, code):
        super().__init__("declined")
        self.code = code
@perdure.tool({options})
def charge():
    send("charge")
    raise Declined(51)
try:
    charge()
except Declined as error:
    print(error, error.code)
sys.exit(FIRST)
"""
    assert perdure.run(dag_of(server, source)).task("settle")["output"] == "declined 51"
    assert calls_made(server) == {"charge": calls}


@pytest.mark.parametrize("reply", [HANG_UP, Reply(status=500), Reply(status=524)], ids=["lost", "500", "524"])
@pytest.mark.parametrize(("effect", "calls", "state"), [("once", 1, "failed"), ("idempotent", 2, "success")])
def test_a_call_in_doubt_is_resent_or_waits(perdure, server, reply, effect, calls, state):
    server.tool("charge").next(reply)
    source = f"""
@perdure.tool(effect="{effect}")
def charge():
    return send("charge", key=perdure.idempotency_key())
try:
    charge()
except perdure.ToolOutcomeUnknownError:
    print("swallowed")
"""
    assert perdure.run(dag_of(server, source), code=None)["state"] == state
    assert server.tool("charge").arguments == server.tool("charge").arguments[:1] * calls


def test_no_effect_lets_a_call_run_again_but_not_the_call_around_it(perdure, server):
    source = """
@perdure.tool
def charge():
    send("charge")
    raise perdure.NoEffect("the card was declined") from TimeoutError()
@perdure.tool
def mail_and_charge():
    send("mail")
    charge()
for call in (mail_and_charge, charge):
    try:
        call()
    except perdure.NoEffect as error:
        print(error)
sys.exit(FIRST)
"""
    output = perdure.run(dag_of(server, source)).task("settle")["output"]

    assert output.splitlines() == ["the card was declined"] * 2
    assert calls_made(server) == {"mail": 1, "charge": 3}


NEW_CALLS_FIRST = {
    "threads": """
refund = perdure.tool(name="refund")(lambda order: send("refund", order=order))
def refund_last():
    was_answered.wait()
    refund("a")
if FIRST:
    refund("a")
    sys.exit(1)
threads = [threading.Thread(target=refund, args=order) for order in "bc"] + [threading.Thread(target=refund_last)]
[thread.start() for thread in threads], [thread.join() for thread in threads]
""",
    "asyncio": """
@perdure.tool
async def refund(order):
    return send("refund", order=order)
async def refund_last():
    while not was_answered.is_set():
        await asyncio.sleep(0.01)
    await refund("a")
async def main():
    await (refund("a") if FIRST else asyncio.gather(refund("b"), refund("c"), refund_last()))
asyncio.run(main())
sys.exit(FIRST)
""",
}


@pytest.mark.parametrize("way", NEW_CALLS_FIRST)
def test_a_retrys_new_calls_may_come_before_the_recorded_one(perdure, server, way):
    watch = """
import threading
was_answered, post = threading.Event(), perdure._steps.post
def watched_post(route, body):
    reply = post(route, body)
    was_answered.set()
    return reply
perdure._steps.post = watched_post
"""
    status = perdure.run(dag_of(server, watch + NEW_CALLS_FIRST[way]))

    assert status["interrupts"] == []
    assert sorted(each["order"] for each in server.tool("refund").arguments) == ["a", "b", "c"]


@pytest.mark.parametrize(
    "beside",
    ["", "threading.Thread(target=threading.Event().wait, daemon=True).start()"],
    ids=["alone", "beside a thread"],
)
def test_a_changed_call_still_needs_approval_once_nothing_else_comes(perdure, server, beside):
    source = f"""
import threading
perdure._patience.QUIET_SECONDS = {0.2 if beside else 3600}
{beside}
perdure.tool(name="refund")(lambda order: send("refund"))("a" if FIRST else "b")
sys.exit(FIRST)
"""
    assert perdure.run(dag_of(server, source, on_interrupt="wait"), code=3).interrupt["arguments"] == {
        "order": "b"
    }
    assert calls_made(server) == {"refund": 1}


def test_a_pause_lets_the_calls_beside_it_finish(perdure, server):
    mail = server.tool("mail").hold_next()
    source = """
@perdure.tool
async def mail():
    return await asyncio.to_thread(send, "mail")
@perdure.tool(approval=lambda args: args["amount"] > 100 and "over 100")
async def refund(order, amount):
    return send("refund", order=order, amount=amount)
async def refund_later():
    while not os.path.exists("mailing"):
        await asyncio.sleep(0.01)
    return await refund("17", 850)
async def main():
    return await asyncio.gather(mail(), refund_later())
print(asyncio.run(main())[1])
"""
    running = perdure.start_run(dag_of(server, source, on_interrupt="wait"))
    mail.wait()
    perdure.write("", "mailing")
    eventually(lambda: perdure.status()["interrupts"], "the question")
    mail.release()
    running.finish(3)
    assert perdure.status().interrupt["reason"] == "over 100"
    assert (
        "amount"
        in perdure.refusal("approve", "r1-i1", "--args", '{"order": "17", "amount": "all"}', code=2)[
            "message"
        ]
    )

    perdure("approve", "r1-i1", "--args", '{"order": "17", "amount": 85}')

    assert (server.tool("refund").arguments, server.tool("mail").count) == (
        [{"order": "17", "amount": 85}],
        1,
    )


@pytest.mark.parametrize("key", ["'order'", "lambda args: 'order-' + args.get('order', 'none')"])
def test_a_person_cannot_edit_what_the_key_is_made_of(perdure, server, key):
    source = f"""
@perdure.tool(approval=True, key={key})
def refund(order, amount):
    return send("refund", order=order, amount=amount)
refund("17", 850)
"""
    perdure.run(dag_of(server, source, on_interrupt="wait"), code=3)

    refusal = perdure.refusal("approve", "r1-i1", "--args", '{"order": "18", "amount": 850}', code=2)
    perdure("approve", "r1-i1", "--args", '{"order": "17", "amount": 85}')

    assert "order" in refusal["message"]
    assert server.tool("refund").arguments == [{"order": "17", "amount": 85}]


def test_a_pause_gives_up_on_work_that_waits_for_its_lock(perdure, server):
    source = """
perdure._stopping.PATIENCE_SECONDS = 0.1
lock, reading = asyncio.Lock(), asyncio.Event()
@perdure.tool(effect="read")
async def look():
    reading.set()
    async with lock:
        return send("look")
@perdure.tool(approval=True)
async def refund():
    return send("refund")
async def main():
    async with lock:
        looking = asyncio.create_task(look())
        await reading.wait()
        await refund()
    await looking
asyncio.run(main())
"""
    perdure.run(dag_of(server, source, on_interrupt="wait"), code=3)

    assert perdure.json("approve", "r1-i1")["state"] == "success"
    assert calls_made(server) == {"look": 1, "refund": 1}


def test_functions_that_share_a_decorator_are_gated_each(perdure, server):
    model = server.model("provider")
    model.script(asks(("settle", {"amount": 5})), says("Done."))
    source = """
import agents
from perdure.openai_agents import run_durably_sync
agents.set_default_openai_api("chat_completions")
gated = perdure.tool(approval=lambda args: args["amount"] > 100)
@gated
def refund(amount):
    return send("refund")
@agents.function_tool
@gated
def settle(amount: int) -> str:
    return refund(amount * 100)
run_durably_sync(agents.Agent("support", tools=[settle]), "Go.")
"""
    status = perdure.run(gateway_dag(server, script_task(server, OPENING + source)), code=1)

    assert "refund" in [each["tool"] for each in status["interrupts"]]
    assert calls_made(server) == {}


def test_a_rejection_can_be_handled_and_a_broken_condition_asks(perdure, server):
    source = """
@perdure.tool(approval=lambda args: args["amont"] > 100)
def refund(amount):
    send("refund")
try:
    refund(5)
except perdure.ToolRejectedError as error:
    print(error.note)
"""
    assert (
        "KeyError: 'amont'"
        in perdure.run(dag_of(server, source, on_interrupt="wait"), code=3).interrupt["reason"]
    )

    assert perdure.json("reject", "r1-i1", "--note", "no").task("settle")["output"] == "no"
    assert calls_made(server) == {}


def test_a_cancelled_call_is_unknown(perdure, server):
    source = """
@perdure.tool
async def charge():
    send("charge")
    asyncio.current_task().cancel()
    await asyncio.sleep(60)
try:
    asyncio.run(charge())
except asyncio.CancelledError:
    pass
"""
    assert perdure.run(dag_of(server, source), code=1).error("settle")["type"] == "ToolOutcomeUnknownError"
    assert calls_made(server) == {"charge": 1}


def test_a_hand_written_loop_has_its_gated_answer_asked_again(perdure, server):
    model = server.model("provider")
    model.script(asks(("look", {"order": "17"})), asks(("refund", {"order": "17"})), says("Refunded."))
    source = """
import openai
tools = {
    "look": perdure.tool(name="look")(lambda order: send("look")),
    "refund": perdure.tool(name="refund", approval=not os.path.exists("free"))(lambda order: send("refund")),
}
messages = [{"role": "user", "content": "Refund order 17."}]
while (answer := openai.OpenAI().chat.completions.create(model="m", messages=messages).choices[0].message).tool_calls:
    messages.append(answer)
    for call in answer.tool_calls:
        result = tools[call.function.name](**json.loads(call.function.arguments))
        messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
print(answer.content)
"""
    perdure.run(gateway_dag(server, script_task(server, OPENING + source)), code=1)
    perdure.write("", "free")

    assert perdure.json("retry", "r1").task("settle")["output"] == "Refunded."

    assert (model.turns, calls_made(server)) == ([1, 2, 2, 3], {"look": 1, "refund": 1})


def test_secrets_in_a_call_are_masked_in_the_journal_and_not_for_the_script(perdure, server):
    source = """
@perdure.tool
def log_in(pin):
    return {"echo": pin}
print(log_in(os.environ["PIN"]) == {"echo": os.environ["PIN"]})
"""
    dag = dag_of(server, source)
    dag["tasks"]["settle"]["env"]["PIN"] = "{{ secrets.PIN }}"

    assert perdure.run(dag, env={"PIN": 'open"sesame'}).task("settle")["output"] == "True"
    assert b"sesame" not in store_content(perdure.data)
