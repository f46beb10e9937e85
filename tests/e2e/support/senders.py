"""Sends webhooks, signed by each sender's own library. Those only compute here, and reach no network."""

import base64
import hashlib
import hmac
import json
import subprocess
import time
import uuid
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any, Self

import standardwebhooks
import stripe
from api import Client
from api_spec import WEBHOOK, Response
from mcp_peers import NODE_BIN
from slack_sdk.signature import SignatureVerifier

stripe.enable_telemetry = False

SECRET = "whsec_" + base64.b64encode(b"a key of the tests, 29 bytes.").decode()
SCHEMES = ["standard", "github", "stripe", "slack", "hmac"]
OCTOKIT = """
import {sign} from "@octokit/webhooks-methods";
import {text} from "node:stream/consumers";
process.stdout.write(await sign(process.argv[1], await text(process.stdin)));
"""


def webhook(scheme: str = "standard", **keys: Any) -> dict[str, Any]:
    """A trigger's `webhook`, for a daemon that has SECRET as HOOK."""
    header = {"header": "X-Signature"} if scheme == "hmac" else {}
    return {"verify": scheme, "secret": "{{ secrets.HOOK }}"} | header | keys


@dataclass(frozen=True)
class Delivery:
    body: bytes
    headers: dict[str, str] = field(default_factory=dict)

    def with_headers(self, headers: dict[str, str]) -> Self:
        return replace(self, headers=self.headers | headers)

    def encode(self, client: Client, hook: str) -> bytes:
        headers = [f"{name}: {value}" for name, value in self.headers.items()]
        return (
            client.head("POST", f"/hooks/{hook}", f"Content-Length: {len(self.body)}", *headers) + self.body
        )

    def send(self, client: Client, hook: str, status: int | None = 200) -> Response:
        with client.connect() as connection:
            response = connection.send(self.encode(client, hook)).response()
        WEBHOOK.check(response)
        assert status in (None, response.status), response
        return response


def signed(
    body: Any, scheme: str = "standard", id: str | None = None, age: int = 0, secret: str = SECRET
) -> Delivery:
    """Text is sent as it is, and anything else as JSON. `id` is for the senders that put one in a header."""
    text = body if isinstance(body, str) else json.dumps(body, ensure_ascii=False)
    id, now = id or str(uuid.uuid4()), int(time.time()) - age
    match scheme:
        case "standard":
            signature = standardwebhooks.Webhook(secret).sign(id, datetime.fromtimestamp(now, UTC), text)
            headers = {"webhook-id": id, "webhook-timestamp": str(now), "webhook-signature": signature}
        case "github":
            command = ["node", "--input-type=module", "-e", OCTOKIT, secret]
            signature = subprocess.check_output(
                command, input=text.encode(), cwd=NODE_BIN.parents[1]
            ).decode()
            headers = {"X-GitHub-Delivery": id, "X-GitHub-Event": "issues", "X-Hub-Signature-256": signature}
        case "stripe":
            headers = {
                "Stripe-Signature": stripe.WebhookSignature.generate_signature_header(text, secret, now)
            }
        case "slack":
            made = SignatureVerifier(secret).generate_signature(timestamp=str(now), body=text)
            headers = {"X-Slack-Request-Timestamp": str(now), "X-Slack-Signature": str(made)}
        case _:
            headers = {"X-Signature": hmac.new(secret.encode(), text.encode(), hashlib.sha256).hexdigest()}
    return Delivery(text.encode(), {"Content-Type": "application/json"} | headers)
