"""Two ways for a test to take a task's steps: speaking the protocol for its process, and a script."""

import http.client
import json
import os
from urllib.parse import urlsplit

from api_spec import STEP_OPERATIONS, Response, check_value
from waiting import PATIENCE, eventually

# It hands over its URL and token, and exits with the code that it is sent.
PROXY = 'echo "$PERDURE_STEP_URL $PERDURE_STEP_TOKEN" >> "$PERDURE_RUN_ID.lives"; exit "$(cat "$PERDURE_RUN_ID.exit")"'
PAY = {"name": "pay", "arguments": {"order": 17}}


class Life:
    """One life of the process."""

    def __init__(self, perdure, number=1, run="r1"):
        lines = eventually(lambda: perdure.lines(f"dags/{run}.lives")[number - 1 :], f"life {number}")
        self.url, self.token = lines[0].split()
        self.exit_file = perdure.folder / f"dags/{run}.exit"

    def request(self, operation, body, step=None):
        described = STEP_OPERATIONS[operation]
        connection = http.client.HTTPConnection(urlsplit(self.url).netloc, timeout=PATIENCE)
        path = described.path.replace("{step}", str(step))
        connection.request("POST", path, json.dumps(body), {"Authorization": f"Bearer {self.token}"})
        reply = connection.getresponse()
        response = Response(reply.status, reply.headers, reply.read())
        connection.close()
        described.check(response)
        if response.status == 200:
            check_value(described.body_schema, body)
        return response

    def __call__(self, operation, body, step=None):
        response = self.request(operation, body, step)
        assert response.status == 200, response
        return response.json

    def begin(self, intent):
        return self("beginStep", intent)

    def finish(self, go, outcome="succeeded", **ending):
        assert go["verdict"] == "go"
        return self("finishStep", {"outcome": outcome, **ending}, go["step"])

    def answer(self, *calls, parent=None, model="m"):
        go = self.begin(
            {"kind": "model", "name": model, "request": {"model": model}}
            | ({"parent": parent} if parent else {})
        )
        asked = [{"tool": call["name"], "arguments": json.dumps(call["arguments"])} for call in calls]
        return (
            go
            if go["verdict"] != "go"
            else self.finish(go, result="raw", calls=asked, usage={"input_tokens": 7})
        )

    def exit(self, code):
        self.exit_file.write_text(str(code))


def start(perdure, run="r1", grace="30s", **keys):
    if not (perdure.folder / "dags").exists():
        perdure.serve(
            {"own": {"tasks": {"work": {"shell": PROXY, "retry_delay": "0s", **keys}}}}, "--grace", grace
        )
    os.mkfifo(perdure.folder / f"dags/{run}.exit")
    perdure.trigger("own", run=run)
    return Life(perdure, run=run)


AGAIN = '\ntest "$PERDURE_ATTEMPT" != 1'


def script(text, **keys):
    return {"tasks": {"work": {"shell": "set -e\n" + text, "retries": 1, "retry_delay": "0s", **keys}}}
