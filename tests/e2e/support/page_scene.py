"""A daemon with a little of everything that the page can show."""

import time

from api import Api
from driver import Perdure
from hosted import text_of
from loopback import Server
from replies import HANG_UP, Reply, asks, provider_error, says

TICKETS = {
    "T-1042": ("A-7731", 24.9, "The mug arrived chipped. I would like my money back."),
    "T-1043": ("A-7802", 850, "The espresso machine leaks after two days. Please refund order A-7802."),
    "T-1044": ("A-7815", 12.5, "I was charged twice for shipping on order A-7815."),
    "T-1045": ("A-7820", 39, "Wrong size, and I have sent it back."),
}


def answering(answer, text=None):
    """With a model's pace and token counts."""

    def reply(request):
        time.sleep(0.04)
        body = (answer(request) if callable(answer) else answer).body
        message = body["choices"][0]["message"]
        message = message | {"content": text or message["content"]}
        usage = {
            "prompt_tokens": 400 + len(request.body) // 3,
            "completion_tokens": 20 + len(str(message)) // 4,
        }
        return Reply(body | {"usage": usage, "choices": [body["choices"][0] | {"message": message}]})

    return reply


def facts(request):
    prompt = text_of(request.json["messages"][1]["content"])
    return next(ticket for ticket in TICKETS.values() if ticket[2] in prompt or ticket[0] in prompt)


def support_keys(server: Server, instructions: str = "Settle the ticket."):
    def tool(name, **keys):
        parameters = {
            "type": "object",
            "properties": {"order": {"type": "string"}, "amount": {"type": "number"}},
        }
        return {"description": name, "parameters": parameters, "http": {"url": server.tool(name).url}, **keys}

    price = {"input": 3, "output": 15}
    return {
        "models": {name: server.model(name).definition(price=price) for name in ("large", "small")},
        "tools": {
            "lookup_order": tool("lookup_order", effect="read"),
            "issue_refund": tool("issue_refund", approval="args.amount > 100"),
        },
        "agents": {
            "specialist": {
                "model": "small",
                "instructions": "Check.",
                "description": "Knows orders.",
                "tools": ["lookup_order"],
            },
            "support": {
                "model": "large",
                "instructions": instructions,
                "tools": ["specialist", "issue_refund"],
            },
        },
    }


def script_models(server: Server) -> None:
    server.model("large").script(
        answering(
            lambda r: asks(("specialist", {"input": f"What happened to order {facts(r)[0]}?"}))(r),
            "I will check the order first.",
        ),
        answering(
            lambda r: asks(("issue_refund", {"order": facts(r)[0], "amount": facts(r)[1]}))(r),
            "The order is within its return period, so I will refund it.",
        ),
        answering(
            lambda r: says(f"Order {facts(r)[0]} is refunded. The money will be back within five days.")
        ),
    )
    server.model("small").script(
        answering(lambda r: asks(("lookup_order", {"order": facts(r)[0]}))(r)),
        answering(says("It was delivered nine days ago, is paid in full, and has had no refund.")),
    )
    server.tool("lookup_order").always(Reply({"status": "delivered", "days_ago": 9, "refunds": []}))
    server.tool("issue_refund").always(Reply({"refund": "re_8f31", "status": "accepted"}))


def dags(server: Server):
    def single(ticket, **keys):
        return support_keys(server) | {
            "tasks": {"settle": {"agent": "support", "prompt": TICKETS[ticket][2], **keys}}
        }

    guarded = single("T-1042", on_interrupt="wait")
    rule = {
        "name": "promises",
        "stage": "output",
        "match": "within five days",
        "reason": "It promises a date.",
    }
    guarded["agents"]["support"]["guardrails"] = [rule | {"action": "require_approval"}]
    return {
        "refunds": support_keys(server)
        | {
            "description": "Settles the night's refund tickets",
            "schedule": "0 6 1 * *",
            "timezone": "Europe/Berlin",
            "params": {"queue": "billing", "tickets": ["T-1042", "T-1044"], "ledger_is_up": True},
            "tasks": {
                "tickets": {
                    "shell": "echo reading the queue >&2; sleep 0.1; echo found tickets >&2; cat",
                    "stdin": "{{ params.tickets }}",
                    "output": "json",
                },
                "policy": {"value": {ticket: each[2] for ticket, each in TICKETS.items()}},
                "settle": {
                    "depends_on": ["tickets", "policy"],
                    "for_each": "{{ tasks.tickets.output }}",
                    "for_each_key": "{{ item }}",
                    "agent": "support",
                    "prompt": "{{ tasks.policy.output[item] }}",
                    "on_interrupt": "wait",
                    "interrupt_timeout": "2d",
                },
                "reconcile": {
                    "depends_on": ["tickets"],
                    "shell": "sleep 0.15; $UP || { echo the ledger is down for maintenance >&2; exit 3; }",
                    "env": {"UP": "{{ params.ledger_is_up }}"},
                },
                "report": {"depends_on": ["settle", "reconcile"], "shell": "sleep 0.05"},
                "archive": {"depends_on": ["report"], "shell": "true"},
            },
        },
        "escalation": single("T-1043") | {"description": "One ticket, with nobody set up to approve"},
        "goodwill": single("T-1045", retries=1, retry_delay=0) | {"description": "Refunds a returned order"},
        "replies": guarded | {"description": "Drafts replies to customers"},
        "payouts": {
            "description": "Pays the sellers",
            "schedule": "30 2 15 * *",
            "tasks": {
                "pay": {
                    "http": {"url": server.tool("pay").url, "body": {"seller": "S-19"}},
                    "effect": "once",
                    "on_interrupt": "wait",
                }
            },
        },
        "newsletter": {"tasks": {"send": {"shel": "true", "depends_on": ["drafts"]}}},
    }


def set_scene(perdure: Perdure, server: Server) -> Api:
    script_models(server)
    server.tool("pay").always(HANG_UP)
    files = dags(server)
    api = Api(perdure, files)
    local = api.caller("admin", "night-shift")
    for day in range(1, 8):
        params = {"ledger_is_up": day not in (3, 6)} | ({"tickets": ["T-1045"]} if day % 3 == 1 else {})
        local.finish("refunds", f"refunds-03-0{day}", params=params, date=f"2026-03-0{day}")
    local.finish("refunds", "refunds-03-08", params={"tickets": list(TICKETS)}, date="2026-03-08")
    local.finish("escalation", "escalation-1")
    local.finish("replies", "replies-1")
    local.finish("payouts", "payouts-1")
    local("pauseDag", "payouts")

    # It refunds and fails. After a change of the file its model wants another amount.
    server.model("large").at_turn(3, *[provider_error(500)] * 2)
    local.finish("goodwill", "goodwill-1")
    perdure.write(files["goodwill"] | support_keys(server, "Be generous."), "dags/goodwill.json")
    server.model("large").at_turn(2, answering(asks(("issue_refund", {"order": "A-7820", "amount": 45}))))
    local("clearRun", "goodwill-1")
    local.ended("goodwill-1")
    local("purge", run_id="refunds-03-01")
    return api
