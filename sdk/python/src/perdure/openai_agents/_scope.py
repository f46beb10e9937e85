"""Which durable run the SDK is working on."""

from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from agents import Agent, RunContextWrapper

from perdure._conversation import Conversation


@dataclass
class Scope:
    conversation: Conversation
    starting_agent: Agent[Any]
    context: RunContextWrapper[Any] | None = None  # Known once the SDK has listed an agent's tools.
    text: str = ""  # Of the latest answer, as the SDK was given it.


scope: ContextVar[Scope | None] = ContextVar("scope", default=None)
# For the coming run of its agent, whose place in the journal is settled already.
next_scope: ContextVar[Scope | None] = ContextVar("next_scope", default=None)
