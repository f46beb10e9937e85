"""`check` and `undo` on `perdure.tool`."""

import json
import sys

import pytest
from hosted import FRAMEWORKS, Provider, gateway_dag, python_env
from postgres import on_both_stores
from replies import HANG_UP, Reply, asks, says
from waiting import eventually
from waits import kill_and_serve, save, short_lease

HEAD = """
import asyncio, dataclasses, decimal, os, sys
import perdure, till

@dataclasses.dataclass
class Receipt:
    id: int

print('{"ran": false}', file=sys.stderr if __name__ == "__main__" else sys.stdout)

async def find(call):
    os.system("echo looking")
    found = till.find(call["idempotency_key"])
    return perdure.Ran(Receipt(found)) if found else perdure.NotRan()

def cancel(args, result):
    till.post(f"undo_refund/{result.id}", perdure.idempotency_key(), repr(args))
"""
REFUND = """
@perdure.tool({options})
def refund(amount):
    return Receipt(till.post("refund", perdure.idempotency_key()))

if __name__ == "__main__":
    print(refund(decimal.Decimal("8.50")))
"""
BOTH = "check=find, undo=cancel, lands_within=0.2"


def script_dag(perdure, shop, options=BOTH, head="", tail="", file="pay.py", **keys):
    shop.check(), shop.call("refund")
    path = perdure.folder / perdure.write(HEAD + head + REFUND.format(options=options) + tail, file)
    task = {"command": [sys.executable, str(path)], "env": python_env(shop.server), **keys}
    return {"id": "own", "tasks": {"work": task}}


@on_both_stores
@pytest.mark.parametrize("has_landed", [True, False])
def test_a_call_is_checked_after_a_kill_then_undone_and_made_again(perdure, shop, has_landed):
    save(perdure, False, own=script_dag(perdure, shop))
    call = shop.hang("refund", commits=has_landed)
    daemon = perdure.serve({}, *short_lease(perdure))
    perdure.trigger("own")
    call.wait()
    kill_and_serve(perdure, daemon)

    assert (perdure.ended().task("work")["output"], shop.log) == ("Receipt(id=1)", ["refund 1"])
    assert perdure.journal("work")["interrupts"] == []

    perdure("undo", "r1", "--yes", "--wait")
    assert shop.tool("undo_refund").requests[0].json == "{'amount': Decimal('8.50')}"
    assert perdure.json("retry", "r1", "--wait").task("work")["output"] == "Receipt(id=2)"
    assert shop.log == ["refund 1", "undo refund 1", "refund 2"]
    assert len({*shop.tool("refund").keys, *shop.tool("undo_refund").keys}) == 3


def test_a_kill_during_an_approved_undo_is_settled_by_its_own_check(perdure, shop):
    save(perdure, False, own=script_dag(perdure, shop, "undo=cancel, undo_check=find, undo_approval=True"))
    daemon = perdure.serve({})
    perdure.trigger("own", "--wait")
    undo = shop.hang("undo_refund")
    perdure("approve", perdure.json("undo", "r1", "--yes", "--wait", code=3).interrupt["id"])
    undo.wait()
    kill_and_serve(perdure, daemon)

    assert (perdure.ended()["undo"]["state"], shop.log) == ("done", ["refund 1", "undo refund 1"])


def test_a_package_run_from_another_folder_is_found_again(perdure, shop):
    perdure.write("", "app/money/__init__.py")
    perdure.write("from .words import open_sign", "app/money/signs.py")
    perdure.write("open_sign = open('sign').read()", "app/money/words.py")
    perdure.write("open", "app/sign")
    dag = script_dag(perdure, shop, head="from . import signs\nos.chdir('/')", file="app/money/pay.py")
    del dag["tasks"]["work"]["command"]
    dag["tasks"]["work"]["shell"] = f"cd app; {sys.executable} -m money.pay"
    perdure.run(dag)

    perdure("undo", "r1", "--yes")

    assert shop.log == ["refund 1", "undo refund 1"]


def test_an_undo_runs_in_the_folder_of_its_call(perdure, server):
    script = """
import os, pathlib, perdure

def remove():
    os.remove("order")

@perdure.tool(undo=remove)
def place():
    pathlib.Path("order").touch()

if __name__ == "__main__":
    os.chdir("out")
    place()
"""
    perdure.write(script, "place.py")
    perdure.write("another's", "order")
    perdure.write("", "out/.keep")
    perdure.run({"tasks": {"work": {"command": [sys.executable, "place.py"], "env": python_env(server)}}})
    assert (perdure.folder / "out/order").exists()

    perdure("undo", "r1", "--yes")

    assert [(perdure.folder / name).exists() for name in ("out/order", "order")] == [False, True]


def test_an_undo_gets_the_arguments_as_a_person_edited_them(perdure, shop):
    dag = script_dag(perdure, shop, "undo=cancel, approval=True", on_interrupt="wait")
    perdure.write((perdure.folder / "pay.py").read_text().replace('decimal.Decimal("8.50")', "850"), "pay.py")
    perdure("approve", perdure.run(dag, code=3).interrupt["id"], "--args", '{"amount": 85}')

    perdure("undo", "r1", "--yes")

    assert shop.tool("undo_refund").requests[0].json == "{'amount': 85}"


@pytest.mark.parametrize(
    ("body", "kind", "said", "sends"),
    [
        ("raise perdure.NoEffect('it is settled')", "question", "it is settled", 3),
        ("raise KeyError('id')", "question", "It may have acted first", 1),
        ("raise TimeoutError('no reply')", "outcome_unknown", "no reply", 1),
        ("till.post('refused', 'k')", "question", "404", 1),
        ("till.post('broken', 'k')", "outcome_unknown", "500", 1),
        ("sys.exit(0)", "outcome_unknown", "SystemExit", 1),
    ],
)
def test_only_no_effect_lets_an_undo_be_sent_again(perdure, shop, body, kind, said, sends):
    head = f"def fail():\n    print('sent', file=open('sends', 'a'), flush=True)\n    {body}\n"
    shop.tool("refused").always(Reply(status=404))
    shop.tool("broken").always(Reply(status=500))
    perdure.run(script_dag(perdure, shop, "undo=fail", head))

    asked = perdure.json("undo", "r1", "--yes", code=3).interrupt

    assert (asked["kind"], len(perdure.lines("sends"))) == (kind, sends) and said in json.dumps(asked)


@pytest.mark.parametrize("verdict", ["False", "None", "perdure.NotRan", "sys.exit(0)"])
def test_only_a_verdict_lets_a_call_be_sent_again(perdure, shop, verdict):
    dag = script_dag(perdure, shop, "check=vague, lands_within=0.01", f"def vague():\n    return {verdict}\n")
    shop.tool("refund").next(shop.commit_then(HANG_UP))
    perdure.serve({"own": dag})
    perdure.trigger("own")

    def verdicts():
        return [step["check"]["verdict"] for step in perdure.journal("work")["steps"] if "check" in step]

    assert eventually(lambda: [each for each in verdicts() if each], "a verdict")[0] == "unclear"
    assert shop.log == ["refund 1"]


def test_an_undo_is_not_called_without_the_result_that_it_needs(perdure, shop):
    dag = script_dag(perdure, shop, "undo=cancel")
    shop.tool("refund").next(shop.commit_then(HANG_UP))
    perdure("resolve", perdure.run(dag, code=1).interrupt["id"], "--ran")

    asked = perdure.json("undo", "r1", "--yes", code=3).interrupt

    assert "only args, call are known" in asked["question"] and shop.log == ["refund 1"]


def test_a_durable_call_that_the_import_makes_does_not_act(perdure, shop):
    shop.call("charge")
    head = """
@perdure.tool(undo="keep")
def charge():
    return till.post("charge", perdure.idempotency_key() or "none")
try:
    charge()
except Exception:
    till.post("charge", "by hand")
"""
    perdure.run(script_dag(perdure, shop, head=head))

    asked = perdure.json("undo", "r1", "--yes", code=3).interrupt

    assert "charge was called while its module was imported" in asked["question"]
    assert shop.log == ["charge 1", "refund 1"]


LOCAL = "def make():\n    def local(): ...\n    return local\n"


@pytest.mark.parametrize(
    ("options", "head", "said"),
    [
        ("check=lambda: None", "", "TypeError: check=<lambda> must be a function at the top of a module"),
        ("undo=make()", LOCAL, "TypeError: undo=make.<locals>.local must be"),
        ("undo=late", "if __name__ == '__main__':\n    def late(): ...", "move it above that line"),
        ("undo=first", "first = cancel\ndef cancel(): ...", "a name of its own"),
        ("check=cancel", "", "check can have only the parameters args, call"),
        ("undo='kept'", "", 'or "keep"'),
        ("effect='read', undo=cancel", "", "a read does not act"),
        ("undo='keep', undo_approval=True", "", "go with an undo that is a function"),
        ("check=find, lands_within=0", "", "above zero"),
    ],
)
def test_what_could_not_run_later_is_refused_before_any_effect(perdure, shop, options, head, said):
    failed = perdure.run(script_dag(perdure, shop, options, head), code=1)

    assert said in failed.error("work")["message"] and shop.log == []


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ('if __name__ == "__main__":', "if True:", 'has no `if __name__ == "__main__":`'),
        ('if __name__ == "__main__":', 'def cancel(): ...\nif __name__ == "__main__":', "a name of its own"),
    ],
    ids=["no guard", "the name is taken later"],
)
def test_a_script_that_could_not_be_imported_again_makes_no_call(perdure, shop, old, new, said):
    dag = script_dag(perdure, shop)
    perdure.write((perdure.folder / "pay.py").read_text().replace(old, new), "pay.py")

    assert said in perdure.run(dag, code=1).error("work")["message"] and shop.log == []


AGENT = """
import json, os
import perdure, till

def find(call):
    found = till.find(call["idempotency_key"])
    return perdure.Ran({"id": found}) if found else perdure.NotRan()

def cancel(args, call, result):
    till.post(f"undo_{call['tool']}/{result['id']}", perdure.idempotency_key(), args)

def charge(order: str) -> dict:
    "Charges."
    return {"id": till.post("charge", perdure.idempotency_key())}

@perdure.tool(check=find, undo=cancel)
def refund(order: str) -> dict:
    "Refunds."
    return {"id": till.post("refund", perdure.idempotency_key())}

if __name__ == "__main__":
    named = {"charge": perdure.tool(undo=cancel)}
    if json.loads(os.environ["SETUP"])["framework"] == "strands":
        from perdure.strands import invoke_durably
        from strands import Agent, tool
        from strands.models.openai import OpenAIModel
        tools = [tool(charge), tool(refund)]
        agent = Agent(OpenAIModel(model_id="m"), system_prompt="support", tools=tools, callback_handler=None)
        invoke_durably(agent, "Go.", tools=named)
    else:
        from agents import Agent, function_tool, set_default_openai_api
        from perdure.openai_agents import run_durably_sync
        set_default_openai_api("chat_completions")
        agent = Agent(name="support", instructions="support", tools=[function_tool(charge), function_tool(refund)])
        run_durably_sync(agent, "Go.", tools=named)
"""


@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_a_model_is_told_the_same_by_a_check_as_by_the_tool(perdure, shop, framework):
    order = {"order": "17"}
    provider = Provider(
        shop.server, support=[asks(("charge", order)), asks(("refund", order)), says("Done.")]
    )
    shop.check(), shop.call("charge"), shop.call("refund")
    shop.tool("refund").next(shop.commit_then(Reply("it broke", 500)))
    command = [sys.executable, perdure.write(AGENT, "support.py")]

    perdure.run(gateway_dag(shop.server, {"command": command, "env": python_env(shop.server, framework)}))

    by_tool, by_check = provider.told()
    assert (by_check, provider.turns()) == (by_tool, [1, 2, 3])
    results = [
        step["result"]
        for step in perdure.journal("settle")["steps"]
        if step["name"] in ("charge", "refund") and "result" in step
    ]
    assert results[0] == results[1]
    perdure("undo", "r1", "--yes")
    assert shop.log == ["charge 1", "refund 1", "undo refund 1", "undo charge 1"]
    assert shop.tool("undo_charge").requests[0].json == order
