"""Sleeps, signals, questions and child runs. Each ends the process, and returns when that is started again."""

import asyncio
import json
import re
import time
from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Any

from perdure._errors import (
    ApiError,
    ChildRunError,
    QuestionDeclinedError,
    ToolFailedError,
    WaitTimeoutError,
)
from perdure._outcomes import error_in
from perdure._patience import is_alone
from perdure._reimport import refuse_in_import
from perdure._steps import Message, enclosing_step, in_task, post_patiently, post_patiently_async
from perdure._stopping import durable_work, has_stopped, stop_for

Length = float | timedelta | str  # Seconds, or text as in a DAG file.

# A thread that is told to wait gives the others this long to begin their own waits beside it.
_LINGER_SECONDS = 0.25
_NO_KEY: Any = object()
_UNITS = {"ms": 0.001, "": 1, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}


def _text_of(length: Length | datetime | None) -> str | None:
    if length is None or isinstance(length, str):
        return length
    if isinstance(length, datetime):
        if length.utcoffset() is None:
            raise ValueError(f"{length} has no time zone; give it one, as with .astimezone()")
        return length.isoformat()
    seconds = length.total_seconds() if isinstance(length, timedelta) else length
    return f"{max(seconds, 0):.6f}s"


def seconds_of(length: Length | datetime) -> float:
    """For where there is no engine to read it."""
    text = _text_of(length) or ""
    if re.match(r"\d{4}-", text):
        return max(0, datetime.fromisoformat(text.replace("Z", "+00:00")).timestamp() - time.time())
    part = r"(\d+(?:\.\d+)?) ?(ms|[smhdw]|$)(?:ec(?:ond)?|in(?:ute)?|our|ay|eek)?s? ?"
    if not re.fullmatch(f"(?:{part})+", text):
        raise ValueError(f"{text!r} is neither a duration, like 90s or 3d, nor a time")
    return sum(float(number) * _UNITS[unit] for number, unit in re.findall(part, text))


def _sleep(length: Length | datetime, name: str | None) -> Message:
    return {"sleep": _text_of(length) or "", "name": name}


def _signal(signal: str, key: str | int | None, timeout: Length | None, name: str | None) -> Message:
    if key is None:  # A missing value must not join the queue of signals that have no key.
        raise ValueError(
            f"the key for signal {signal} is None; leave it out to wait for a signal that has none"
        )
    given = None if key is _NO_KEY else str(key) if type(key) is int else key
    return {"signal": signal, "key": given, "timeout": _text_of(timeout), "name": name}


def _question(
    text: str, schema: Mapping[str, Any] | None, timeout: Length | None, name: str | None
) -> Message:
    given = None if schema is None else dict(schema)
    return {"question": text, "schema": given, "timeout": _text_of(timeout), "name": name}


def _child(dag: str, params: Mapping[str, Any] | None, timeout: Length | None, name: str | None) -> Message:
    return {"dag": dag, "params": dict(params or {}), "timeout": _text_of(timeout), "name": name}


def _request(wait: Message, *, is_async: bool) -> Message:
    if not in_task():
        raise ApiError(
            "only the process of a `command` or `shell` task can wait for a signal, an answer or a child run",
            "UsageError",
        )
    is_parallel = not has_stopped.is_set() and not is_alone(is_async)
    return wait | {"within": enclosing_step(), "parallel": is_parallel}


def _result(wait: Message, reply: Message) -> Any:
    if reply["verdict"] == "wait":
        raise stop_for(reply["error"])
    if reply["outcome"] == "succeeded":
        return json.loads(reply["result"])
    if reply.get("rejected"):
        raise error_in(reply, wait["name"] or wait.get("dag", "the wait"))
    kind, message = reply["error"]["type"], reply["error"]["message"]
    if kind == "TimeoutError" or (kind == "InterruptTimeoutError" and "question" in wait):
        raise WaitTimeoutError(message)
    if "dag" in wait:
        raise ChildRunError(message)
    raise (QuestionDeclinedError if kind == "RejectedError" else ToolFailedError)(message)


def _has_event_loop() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True


def _wait(function: str, wait: Message) -> Any:
    request = _request(wait, is_async=False)
    if _has_event_loop():
        raise RuntimeError(
            f"perdure.{function} would end the process under this event loop's other steps; "
            f"use `await perdure.{function}_async(...)`"
        )
    reply = post_patiently("/wait", request)
    if reply["verdict"] == "wait" and request["parallel"]:
        time.sleep(_LINGER_SECONDS)
    return _result(wait, reply)


async def _wait_async(wait: Message) -> Any:
    request = _request(wait, is_async=True)
    async with durable_work():
        return _result(wait, await post_patiently_async("/wait", request))


def sleep(length: Length | datetime, *, name: str | None = None) -> None:
    """Sleeps that long, or until that time. With a `name` it keeps the length that it first had."""
    if in_task():
        _wait("sleep", _sleep(length, name))
    else:
        refuse_in_import("perdure.sleep")
        time.sleep(seconds_of(length))


async def sleep_async(length: Length | datetime, *, name: str | None = None) -> None:
    if in_task():
        await _wait_async(_sleep(length, name))
    else:
        refuse_in_import("perdure.sleep_async")
        await asyncio.sleep(seconds_of(length))


def wait_for(
    signal: str, key: str | int = _NO_KEY, *, timeout: Length | None = None, name: str | None = None
) -> Any:
    """Returns the payload of the next signal with this name and key, or raises `WaitTimeoutError`."""
    return _wait("wait_for", _signal(signal, key, timeout, name))


async def wait_for_async(
    signal: str, key: str | int = _NO_KEY, *, timeout: Length | None = None, name: str | None = None
) -> Any:
    return await _wait_async(_signal(signal, key, timeout, name))


def ask(
    question: str,
    schema: Mapping[str, Any] | None = None,
    *,
    timeout: Length | None = None,
    name: str | None = None,
) -> Any:
    """Returns a person's answer, which is text or fits the JSON Schema. Raises `QuestionDeclinedError` or
    `WaitTimeoutError`."""
    return _wait("ask", _question(question, schema, timeout, name))


async def ask_async(
    question: str,
    schema: Mapping[str, Any] | None = None,
    *,
    timeout: Length | None = None,
    name: str | None = None,
) -> Any:
    return await _wait_async(_question(question, schema, timeout, name))


def run_dag(
    dag: str,
    params: Mapping[str, Any] | None = None,
    *,
    timeout: Length | None = None,
    name: str | None = None,
) -> Any:
    """Runs the DAG as a child, and returns its output. Raises `ChildRunError` or `WaitTimeoutError`."""
    return _wait("run_dag", _child(dag, params, timeout, name))


async def run_dag_async(
    dag: str,
    params: Mapping[str, Any] | None = None,
    *,
    timeout: Length | None = None,
    name: str | None = None,
) -> Any:
    return await _wait_async(_child(dag, params, timeout, name))
