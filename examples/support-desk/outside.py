"""Stands in for the help desk and the payment service. A real desk needs none of this.

outside.py serve                                        takes their requests, and prints each
outside.py open    PERDURE_URL TICKET CUSTOMER ORDER TOTAL
outside.py reply   PERDURE_URL TICKET TEXT
outside.py confirm PERDURE_URL TICKET

The last three send a signed webhook. The same arguments give the same event, as in a redelivery.
"""

import base64
import hashlib
import hmac
import json
import os
import sys
import time
import urllib.request
from http.server import BaseHTTPRequestHandler, HTTPServer
from typing import Any


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"])).decode()
        print(self.command, self.path, body, flush=True)
        self.send_response(202)
        self.send_header("Content-Length", "0")
        self.end_headers()

    do_PUT = do_POST

    def log_message(self, format: str, *args: Any) -> None:
        pass


def deliver(url: str, body: str, headers: dict[str, str]) -> None:
    request = urllib.request.Request(url, body.encode(), headers | {"Content-Type": "application/json"})
    with urllib.request.urlopen(request) as response:
        print(response.read().decode())


def from_desk(url: str, kind: str, **data: Any) -> None:
    """Signed as the Standard Webhooks specification says."""
    body, now = json.dumps({"type": kind, "data": data}), str(int(time.time()))
    event = "msg_" + hashlib.sha256(body.encode()).hexdigest()[:16]
    key = base64.b64decode(os.environ["DESK_HOOK"].removeprefix("whsec_"))
    signature = base64.b64encode(hmac.digest(key, f"{event}.{now}.{body}".encode(), "sha256")).decode()
    deliver(
        url, body, {"webhook-id": event, "webhook-timestamp": now, "webhook-signature": f"v1,{signature}"}
    )


def from_payments(url: str, ticket: str) -> None:
    """Signed as Stripe does."""
    refund = {"id": f"re_{ticket}", "status": "succeeded", "metadata": {"ticket": ticket}}
    body = json.dumps({"id": f"evt_{ticket}", "type": "refund.updated", "data": {"object": refund}})
    now = int(time.time())
    signature = hmac.digest(os.environ["PAYMENTS_HOOK"].encode(), f"{now}.{body}".encode(), "sha256").hex()
    deliver(url, body, {"Stripe-Signature": f"t={now},v1={signature}"})


def main() -> None:
    match sys.argv[1:]:
        case ["serve"]:
            server = HTTPServer(("127.0.0.1", 0), Receiver)
            print(f"listening on http://127.0.0.1:{server.server_port}", flush=True)
            server.serve_forever()
        case ["open", url, ticket, customer, order, total]:
            facts = {"ticket": ticket, "customer": customer, "order": order, "total": json.loads(total)}
            from_desk(f"{url}/hooks/desk/ticket", "ticket.opened", **facts, text="I want my money back.")
        case ["reply", url, ticket, text]:
            from_desk(f"{url}/hooks/desk/reply", "ticket.replied", ticket=ticket, text=text)
        case ["confirm", url, ticket]:
            from_payments(f"{url}/hooks/desk/refund", ticket)
        case _:
            sys.exit(__doc__)


if __name__ == "__main__":
    main()
