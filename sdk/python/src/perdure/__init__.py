"""Durable tools for tasks of the Perdure engine, and a client for its API.

`perdure.openai_agents` and `perdure.strands` make whole agents durable.
"""

from perdure._client import Client
from perdure._errors import (
    ApiError,
    InvalidAnswerError,
    NoEffect,
    PerdureError,
    TaskPaused,
    TaskStoppedError,
    ToolFailedError,
    ToolOutcomeUnknownError,
    ToolRejectedError,
    UnsupportedToolDeferralError,
)
from perdure._steps import idempotency_key, in_task
from perdure._tool import tool

__all__ = [
    "ApiError",
    "Client",
    "InvalidAnswerError",
    "NoEffect",
    "PerdureError",
    "TaskPaused",
    "TaskStoppedError",
    "ToolFailedError",
    "ToolOutcomeUnknownError",
    "ToolRejectedError",
    "UnsupportedToolDeferralError",
    "idempotency_key",
    "in_task",
    "tool",
]
