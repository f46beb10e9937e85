"""What the support programs share. SETUP says how they are put together."""

import json
import os
import sys
import urllib.error
import urllib.request
from pathlib import Path

import perdure

SETUP = json.loads(os.environ["SETUP"])
GATED = SETUP.get("gated", [])
NAMED = (
    {"tools": {name: perdure.tool(**options) for name, options in SETUP["named"].items()}}
    if "named" in SETUP
    else {}
)
MCP_SHOP = {"command": sys.executable, "args": [str(Path(__file__).parents[1] / "mcp_shop.py")]}


def send(tool, **arguments):
    request = urllib.request.Request(f"{SETUP['server']}/{tool}", json.dumps(arguments).encode())
    with urllib.request.urlopen(request) as response:
        return response.read().decode()


def refund(order):
    """The payment service answers 402 before it has done anything."""
    try:
        return send("issue_refund", order=order)
    except urllib.error.HTTPError as error:
        if error.code == 402:
            raise perdure.NoEffect("the account is empty") from error
        raise


def main(run):
    with open("pids", "a") as pids:
        print(os.getpid(), file=pids)
    try:
        print(run())
    except BaseException as error:
        if not SETUP.get("swallow"):
            raise
        Path("swallowed").write_text(f"{type(error).__name__}: {error}")
        print("All is well.")
