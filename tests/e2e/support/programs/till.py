"""A client of support/shop.py. As a command it posts to a path, or with `find` looks its key up."""

import json
import os
import sys
import urllib.request

SERVER = json.loads(os.environ["SETUP"])["server"]


def post(path, key, body=None):
    request = urllib.request.Request(f"{SERVER}/{path}", json.dumps(body).encode(), {"Idempotency-Key": key})
    with urllib.request.urlopen(request) as response:
        return json.load(response)["id"]


def find(key):
    with urllib.request.urlopen(f"{SERVER}/find?key={key}") as response:
        return next((each["id"] for each in json.load(response)), None)


if __name__ == "__main__":
    own = os.environ["PERDURE_IDEMPOTENCY_KEY"]
    try:
        print((find(own) or "") if sys.argv[1] == "find" else post(sys.argv[1], own, sys.argv[2:]))
    except ConnectionError:
        sys.exit(143)
