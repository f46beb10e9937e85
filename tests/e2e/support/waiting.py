"""Waiting for something to happen. The deadline only turns a hang into a failure."""

import os
import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

SANITIZED = os.environ.get("PERDURE_SANITIZED") == "1"
PATIENCE = 150 if SANITIZED else 45


def eventually(look: Callable[[], T], what: str) -> T:
    """Returns the first true value that `look` gives."""
    deadline = time.monotonic() + PATIENCE
    while not (value := look()):
        if time.monotonic() > deadline:
            raise AssertionError(f"gave up waiting for {what}")
        time.sleep(0.005)
    return value
