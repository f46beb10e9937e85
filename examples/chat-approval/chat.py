#!/usr/bin/env python3
"""Stands in for a chat service in demo.sh.

chat.py serve                   prints its webhook's URL, then each message that is posted there
chat.py say URL USER TEXT       sends a user's slash command to URL, and prints the reply
"""

import json
import os
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import urlencode
from urllib.request import urlopen


class Webhook(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        print(json.loads(self.rfile.read(int(self.headers["Content-Length"])))["text"], flush=True)
        self.send_response(204)
        self.end_headers()


def main() -> None:
    match sys.argv[1:]:
        case ["serve"]:
            with HTTPServer(("127.0.0.1", 0), Webhook) as server:
                print(f"http://127.0.0.1:{server.server_port}/hook", flush=True)
                server.serve_forever()
        case ["say", url, user, text]:
            form = urlencode({"token": os.environ["CHAT_TOKEN"], "user_name": user, "text": text})
            with urlopen(url, form.encode()) as reply:
                print(json.load(reply)["text"])
        case _:
            sys.exit(__doc__)


if __name__ == "__main__":
    main()
