"""Durable tools and waits for tasks of the Perdure engine, and a client for its API.

`perdure.openai_agents` and `perdure.strands` make whole agents durable.
"""

from perdure._client import Client
from perdure._errors import (
    ApiError,
    ChildRunError,
    InvalidAnswerError,
    NoEffect,
    PerdureError,
    QuestionDeclinedError,
    TaskPaused,
    TaskStoppedError,
    ToolFailedError,
    ToolOutcomeUnknownError,
    ToolRejectedError,
    UnsupportedToolDeferralError,
    WaitError,
    WaitTimeoutError,
)
from perdure._remedies import NotRan, Ran
from perdure._steps import idempotency_key, in_task
from perdure._tool import tool
from perdure._waits import (
    ask,
    ask_async,
    run_dag,
    run_dag_async,
    sleep,
    sleep_async,
    wait_for,
    wait_for_async,
)

__all__ = [
    "ApiError",
    "ChildRunError",
    "Client",
    "InvalidAnswerError",
    "NoEffect",
    "NotRan",
    "PerdureError",
    "QuestionDeclinedError",
    "Ran",
    "TaskPaused",
    "TaskStoppedError",
    "ToolFailedError",
    "ToolOutcomeUnknownError",
    "ToolRejectedError",
    "UnsupportedToolDeferralError",
    "WaitError",
    "WaitTimeoutError",
    "ask",
    "ask_async",
    "idempotency_key",
    "in_task",
    "run_dag",
    "run_dag_async",
    "sleep",
    "sleep_async",
    "tool",
    "wait_for",
    "wait_for_async",
]
