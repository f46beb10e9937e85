"""What the tests of undo share."""

from replies import Reply

REFUSED = Reply("out of stock", 422)
UNDONE = ["charge 1", "reserve 1", "undo reserve 1", "undo charge 1"]


def answer(perdure, status, value, code=1):
    return perdure.json("answer", status.interrupt["id"], "--value", value, "--wait", code=code)
