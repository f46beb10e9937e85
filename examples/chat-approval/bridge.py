#!/usr/bin/env python3
"""Takes a chat's slash command, `approve ID [NOTE]` or `reject ID [NOTE]`, to Perdure's HTTP API.

The chat posts a form with `token`, `user_name` and `text`, and shows the `text` of the JSON reply.

    bridge.py PORT      listens on loopback; put the chat's TLS proxy in front

    PERDURE_SERVER      the URL of `perdure serve --listen`
    PERDURE_TOKEN       from `perdure token create chat --role approver`
    CHAT_TOKEN          what the chat sends as `token`, to prove that the command is its own
    CHAT_APPROVERS      the user names that may answer, separated by commas
"""

import hmac
import json
import os
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.error import HTTPError
from urllib.parse import parse_qsl, quote
from urllib.request import Request, urlopen

SETTINGS = ("PERDURE_SERVER", "PERDURE_TOKEN", "CHAT_TOKEN", "CHAT_APPROVERS")
LARGEST_FORM = 64 * 1024


def answer(user: str, text: str) -> str:
    """Returns what to tell the user."""
    if user not in map(str.strip, os.environ["CHAT_APPROVERS"].split(",")):
        return f"{user} may not answer approval requests."
    words = text.split(maxsplit=2)
    if len(words) < 2 or words[0] not in ("approve", "reject"):
        return "Write `approve ID [NOTE]` or `reject ID [NOTE]`."
    verb, interrupt, *note = words
    request = Request(
        f"{os.environ['PERDURE_SERVER'].rstrip('/')}/api/v1/interrupts/{quote(interrupt, safe='')}/{verb}",
        json.dumps({"by": user, "note": "".join(note)}).encode(),
        {"Authorization": f"Bearer {os.environ['PERDURE_TOKEN']}", "Content-Type": "application/json"},
    )
    try:
        with urlopen(request, timeout=30):
            return f"{user} answered {interrupt}: {verb}."
    except HTTPError as refusal:
        try:
            return f"Refused: {json.load(refusal)['error']['message']}."
        except (ValueError, KeyError):
            return f"The reply (status {refusal.code}) is not Perdure's. Check PERDURE_SERVER."
    except OSError as error:
        return f"Perdure did not reply ({error}). Try again: a request is answered only once."


class SlashCommand(BaseHTTPRequestHandler):
    timeout = 30

    def do_POST(self) -> None:
        length = self.headers.get("Content-Length", "")
        if not length.isdecimal() or int(length) > LARGEST_FORM:
            self.send_error(400, f"expected a form of at most {LARGEST_FORM} bytes")
            return
        form = dict(parse_qsl(self.rfile.read(int(length)).decode(errors="replace")))
        if not hmac.compare_digest(form.get("token", "").encode(), os.environ["CHAT_TOKEN"].encode()):
            self.send_error(403, "the token is not CHAT_TOKEN")
            return
        body = json.dumps({"text": answer(form.get("user_name", "nobody"), form.get("text", ""))}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def main() -> None:
    if len(sys.argv) != 2 or not sys.argv[1].isdecimal():
        sys.exit(__doc__)
    if missing := [name for name in SETTINGS if not os.environ.get(name)]:
        sys.exit(f"bridge.py: set {', '.join(missing)}")
    with ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), SlashCommand) as server:
        print(f"http://127.0.0.1:{server.server_port}", flush=True)
        server.serve_forever()


if __name__ == "__main__":
    main()
