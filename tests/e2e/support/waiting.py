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
    began = time.monotonic()
    while not (value := look()):
        if (waited := time.monotonic() - began) > PATIENCE:
            raise AssertionError(f"gave up waiting for {what}")
        # A look often starts a process, so a long wait must not be a busy one.
        time.sleep(min(0.005 + waited / 10, 0.1))
    return value
