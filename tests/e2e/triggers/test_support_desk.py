"""examples/support-desk, with a kill and a redelivery of every webhook so far at each stage."""

import yaml
from api_spec import PROJECT
from postgres import on_both_stores
from replies import asks, says
from senders import SECRET, signed
from triggered import Triggered
from waiting import eventually


def answer(request):
    """What the example's script says, from a model that counts its requests."""
    if request.turn == 1:
        return asks(("ask_customer", {"question": "What happened?"}))(request)
    amount = 850 if "cost 850" in request.body.decode() else 20
    return asks(("issue_refund", {"amount": amount}))(request) if request.turn == 2 else says("Refunded.")


class Desk:
    def __init__(self, perdure, server):
        perdure.env |= {"DESK_HOOK": SECRET, "PAYMENTS_HOOK": "whsec_of_the_payments"}
        perdure.env |= {"DESK_URL": server.url, "PAYMENTS_URL": server.url}
        dag = yaml.safe_load((PROJECT / "examples/support-desk/desk.yaml").read_text())
        dag["models"]["main"] = server.model().definition()
        server.model().script(answer, answer, answer)
        self.receivers = [server.tool(name) for name in ("messages", "refunds", "tickets")]
        self.api = Triggered(perdure, server, {"desk": dag})
        self.sent = []

    def _deliver(self, trigger, body, scheme, secret, id):
        return signed(body, scheme, id, secret=secret).send(self.api.stranger, f"desk/{trigger}").json

    def _send(self, *delivery):
        self.sent.append(delivery)
        receipt = self._deliver(*delivery)
        assert receipt["state"] in ("started", "signalled")
        return receipt["run_id"]

    def open(self, ticket, total):
        data = {"ticket": ticket, "customer": "kim", "order": f"O{ticket}", "total": total, "text": "Refund!"}
        return self._send(
            "ticket", {"type": "ticket.opened", "data": data}, "standard", SECRET, f"open{ticket}"
        )

    def reply(self, ticket, text):
        body = {"type": "ticket.replied", "data": {"ticket": ticket, "text": text}}
        self._send("reply", body, "standard", SECRET, f"reply{ticket}")

    def confirm(self, ticket):
        refund = {"id": f"re_{ticket}", "status": "succeeded", "metadata": {"ticket": ticket}}
        body = {"id": f"evt_{ticket}", "type": "refund.updated", "data": {"object": refund}}
        self._send("refund", body, "stripe", "whsec_of_the_payments", None)

    def crash(self):
        self.api.crash()
        assert {self._deliver(*delivery)["state"] for delivery in self.sent} == {"duplicate"}

    def waits(self, run):
        eventually(lambda: self.api.local("getRun", run)["state"] == "waiting", f"{run} to wait")
        return self.api.local("getRun", run)


def test_every_stage_survives_a_kill_and_every_effect_happens_once(perdure, server):
    desk = Desk(perdure, server)
    model, messages, refunds, tickets = server.model(), *desk.receivers

    def counts():
        return messages.count, refunds.count, len(set(tickets.keys))

    # While the model is thinking. A request that has no recorded answer is made again.
    thinking = model.hold_turn(1)
    first, second = desk.open("T1", 850), desk.open("T2", 20)
    thinking.wait()
    desk.crash()

    # While the customer has not replied.
    desk.waits(first)
    desk.crash()
    assert counts() == (1, 0, 0) and perdure.runs()[second] == "queued"

    # Before the approvals, and between them.
    desk.reply("T1", "It never came.")
    [interrupt] = eventually(lambda: perdure.json("inbox"), "the request for approval")
    desk.crash()
    ana, bo = (desk.api.caller("approver", name).token for name in ("ana", "bo"))
    desk.api.stranger.bearing(ana)("approveInterrupt", interrupt["id"])
    desk.crash()
    desk.api.stranger.bearing(ana).request("approveInterrupt", interrupt["id"])
    assert desk.waits(first)["interrupts"] and counts() == (1, 0, 0)

    # With the refund at the payment service, which has not answered. Its callback settles the doubt.
    paying = refunds.hold_next()
    desk.api.stranger.bearing(bo)("approveInterrupt", interrupt["id"])
    paying.wait()
    desk.crash()
    desk.waits(first)
    assert counts() == (1, 1, 0) and perdure.runs()[second] == "queued"

    # With the closing on its way, which is sent again under the same key.
    closing, asking = tickets.hold_next(), messages.hold_next()
    desk.confirm("T1")
    closing.wait()
    desk.crash()

    # With the second ticket's question on its way, while the model reads the reply, and before the callback.
    asking.wait()
    assert perdure.runs()[first] == "success"
    desk.crash()
    thinking = model.hold_turn(2)
    desk.reply("T2", "It is broken.")
    thinking.wait()
    desk.crash()
    eventually(lambda: refunds.count == 2, "the small refund, which needs no approval")
    desk.waits(second)
    desk.crash()
    desk.confirm("T2")
    perdure.ended(second)
    desk.crash()

    assert perdure.runs() == {first: "success", second: "success"} and perdure.json("signals") == []
    assert counts() == (2, 2, 2)
    assert [(each["order"], each["amount"]) for each in refunds.arguments] == [("OT1", 850), ("OT2", 20)]
    effects = [request.endpoint for request in server.requests if request.endpoint != "main"]
    assert effects == ["messages", "refunds", "tickets", "tickets", "messages", "refunds", "tickets"]
    assert model.turns == [1, 1, 2, 3, 1, 2, 2, 3]
    for request, (reply, refund) in ((3, ("It never came.", "re_T1")), (7, ("It is broken.", "re_T2"))):
        told = model.requests[request].results
        assert reply in told[0] and refund in told[1]


@on_both_stores
def test_a_ticket_goes_on_in_the_next_daemon(perdure, server):
    desk = Desk(perdure, server)
    run = desk.open("T1", 20)
    desk.waits(run)

    desk.reply("T1", "It is broken.")
    eventually(lambda: server.tool("refunds").count, "the refund")
    desk.crash()
    desk.confirm("T1")

    assert perdure.ended(run)["state"] == "success"
    assert [each.count for each in desk.receivers] == [1, 1, 1]
