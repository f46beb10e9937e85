"""Which durable invocation Strands is working on."""

import asyncio
import json
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import Any

from strands.interrupt import Interrupt

from perdure._call import Call
from perdure._conversation import Conversation
from perdure._steps import note_step


@dataclass
class Scope:
    conversation: Conversation
    agent: Any
    approve_with: object
    reject_with: object
    instrument: Callable[[Any], None]  # For the agents that it calls as tools.
    # One for each call whose hooks are running.
    screenings: set[asyncio.Future[None]] = field(default_factory=set)
    # The results of the latest answer's effects, by the provider's ids.
    made: dict[str, Any] = field(default_factory=dict)
    text: str = ""  # Of the latest answer, as Strands was given it.

    def of_inner(self, agent: Any, conversation: Conversation) -> "Scope":
        return replace(self, agent=agent, conversation=conversation, screenings=set(), made={})

    def described(self, call: Call, tool: Any) -> Call:
        """Gives the call what is known of its tool, if there is one."""
        if tool is not None:
            call.tool, call.parameters = tool.tool_name, tool.tool_spec["inputSchema"].get("json")
            call.is_agent = tool.tool_type == "agent"
            call.policy = self.conversation.policy_for(call.tool, getattr(tool, "_tool_func", None))
        return call

    async def response_to(self, interrupt: Interrupt, **about: object) -> object:
        """Makes a question of its own of it."""
        intent = {
            "name": interrupt.name,
            "agent": self.agent.name,
            "arguments": {"reason": json.loads(json.dumps(interrupt.reason, default=str)), **about},
            "approval": reason_of([interrupt]),
        }
        return (
            self.reject_with if (await note_step(intent, "approved")).get("rejected") else self.approve_with
        )


scope: ContextVar[Scope | None] = ContextVar("scope", default=None)


def scope_of(agent: object) -> Scope | None:
    own = scope.get()
    return own if own is not None and own.agent is agent else None


def text_in(holder: Any) -> str:
    """Of a message or a tool's result."""
    return "".join(block.get("text", "") for block in holder["content"])


def reason_of(interrupts: Iterable[Interrupt]) -> str:
    def shown(reason: object) -> str:
        return reason if isinstance(reason, str) else json.dumps(reason, default=str, ensure_ascii=False)

    return "; ".join(
        each.name if each.reason is None else f"{each.name}: {shown(each.reason)}" for each in interrupts
    )
