"""One agent run's place in the journal. Both frameworks' integrations are built on it."""

import hashlib
import json
import os
from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NoReturn

from perdure._call import Call, arguments_in
from perdure._function import journaled
from perdure._outcomes import describe, error_in, is_record, record_of
from perdure._policy import UNDECLARED, Policy, policy_of
from perdure._steps import Message, Step, note_step, post_patiently_async, report_fault, succeeded
from perdure._stopping import Halt, setting, stop_for

# The engine judges an answer when it arrives. These are the words for its verdicts.
_FLAWS = {
    "empty": "the model's final answer was empty, or had only reasoning",
    "call_as_text": "the model's final answer was a tool call written as text, which did not run. Check that the "
    "model's server reads its tool calls",
}


async def refuse_to_go_on(error: Exception) -> NoReturn:
    """For a fault that no retry would cure, and that no model may be told of."""
    await report_fault("ConfigurationError", error, retryable=False)
    raise Halt(error)


def gateway_headers(go: Message) -> dict[str, str]:
    """They tell the gateway that a request belongs to this model step, and is no step of its own."""
    return {"Perdure-Step": str(go["step"])} if "PERDURE_MODEL" in os.environ else {}


def _digest(part: object) -> str:
    def stand_in(value: object) -> object:
        if isinstance(value, bytes):
            return value.hex()
        # An object's own text may hold its address.
        return value.model_dump(mode="json") if hasattr(value, "model_dump") else type(value).__qualname__

    return hashlib.sha256(json.dumps(part, sort_keys=True, default=stand_in).encode()).hexdigest()


@dataclass
class Unanswered:
    """A request to a model that failed."""

    intent: Message
    error: BaseException
    is_recorded: bool = False


@dataclass
class Conversation:
    policies: Mapping[str, Policy]  # By tool.
    parent: int | None = None  # The step that its next answer follows.
    answer: int | None = None  # The latest.
    calls: dict[str, list[Call]] = field(default_factory=dict)  # Of that answer, by the provider's ids.
    unanswered: Unanswered | None = None  # Its latest request, if that failed.
    flaw: str | None = None  # Why the latest answer will not do as a final one.
    _has_new_answer: bool = False
    # Of the latest answer's calls of agents.
    _inner: dict[Call, "Conversation"] = field(default_factory=dict)
    _approvals: dict[Call, Message] = field(default_factory=dict)

    def take_new_answer(self) -> bool:
        """Whether an answer has come through the journal since this was last asked."""
        has_new, self._has_new_answer = self._has_new_answer, False
        return has_new

    def policy_for(self, name: str, *holders: object) -> Policy:
        own = policy_of(*holders)
        if own and name in self.policies:
            raise TypeError(
                f"{name} is decorated with perdure.tool and also named in `tools`; keep one of the two"
            )
        return own or self.policies.get(name, UNDECLARED)

    async def ask_model(
        self,
        agent: str,
        model: str,
        request: Mapping[str, object],
        prompt: str | None,
        act: Callable[[Message], Awaitable[Message]],
    ) -> tuple[Any, str | None]:
        """Returns the recorded result, as JSON, and what is to replace its text if that has reasoning in it. Only
        digests of the request are sent."""
        parts = {name: _digest(part) for name, part in request.items()}
        await self._pass_failure(parts)
        intent = {"kind": "model", "name": model, "agent": agent, "parent": self.parent, "request": parts}
        step = Step(intent | {"prompt": prompt if self.parent is None else None})
        reply = await step.take_async(act)
        if reply["outcome"] != "succeeded":
            self.unanswered = Unanswered(step.intent, step.error or RuntimeError(reply["error"]["message"]))
        else:
            self.parent = self.answer = reply["step"]
            if is_record(reply["result"]):
                self.unanswered = Unanswered(step.intent, error_in(reply, model), is_recorded=True)
        if self.unanswered:
            raise self.unanswered.error
        flaw = reply.get("flaw")
        self.flaw, self._has_new_answer = _FLAWS[flaw] if flaw else None, True
        # If the conversation goes on after all, a provider would refuse an empty message.
        return json.loads(reply["result"]), None if flaw == "empty" else reply.get("output")

    async def _pass_failure(self, parts: Mapping[str, str]) -> None:
        """A failure that led to another request, as one for too long a history does, is recorded in place of an
        answer. Without it a replay would not come to that request."""
        failed = self.unanswered
        if failed and failed.intent["request"] == parts and failed.is_recorded:
            raise failed.error
        if failed and failed.intent["request"] != parts and not failed.is_recorded:
            ending = answered(record_of(failed.error), describe(failed.error), [], {})

            async def act(_: Message) -> Message:
                return ending

            self.parent = (await Step(failed.intent).take_async(act))["step"]
        self.unanswered = None

    async def run_agent(
        self, call: Call, run: Callable[["Conversation", Message], Awaitable[bool]]
    ) -> Message | None:
        """An agent has steps of its own and no recorded result, so it always runs. `run` says whether it got to
        its end, and if not it may be run further. Returns the engine's reply if the call was refused."""

        async def act(reply: Message, parent: int | None) -> Message:
            inner = self._inner.setdefault(call, Conversation(self.policies, parent))
            with setting(journaled, call.policy):
                if await run(inner, reply):
                    return succeeded("")
            if inner.unanswered:  # A replay would not meet this error, so no model may be told of it.
                raise Halt(inner.unanswered.error)
            return {"outcome": "failed"}

        if call.reason_to_ask():
            # Its approval takes the call's place, so the conversation stands by itself.
            if call not in self._approvals:
                self._approvals[call] = await note_step(call.intent(), "approved")
            if self._approvals[call]["outcome"] != "succeeded":
                return self._approvals[call]
            await act(self._approvals[call], None)
            return None
        step = Step(call.identity() | {"kind": "agent"})
        await step.take_async(lambda go: act(go, go["step"]))
        if step.error:
            raise step.error
        return None

    def expect(self, agent: str, calls: Iterable[tuple[str, str, str]]) -> list[Call]:
        """Takes the id, tool and arguments of each call in the latest answer, in its order."""
        self.calls, self._inner, self._approvals = {}, {}, {}
        expected: list[Call] = []
        for place, (call_id, tool, arguments) in enumerate(calls, 1):
            expected.append(Call(agent, tool, arguments_in(arguments), self.answer, place, answer=expected))
            self.calls.setdefault(call_id, []).append(expected[-1])
        return expected

    def claim(self, call_id: str, otherwise: Call) -> Call:
        """A call that was not asked for, or is made a second time, stands by itself in the journal."""
        waiting = self.calls.get(call_id)
        return waiting.pop(0) if waiting else otherwise


def answered(
    record: dict[str, Any],
    text: str,
    calls: Iterable[tuple[str, str, str]],
    usage: Mapping[str, int],
    tools: list[str] | None = None,
    has_media: bool = False,
) -> Message:
    """The ending of a model step. `input_tokens` includes those of the cache. With `tools`, the names of those that
    were offered, the engine judges the text."""
    asked = [{"tool": tool, "arguments": arguments} for _, tool, arguments in calls]
    return {
        "outcome": "succeeded",
        "result": json.dumps(record, ensure_ascii=False),
        "text": text,
        "calls": asked,
        "usage": dict(usage),
        "tools": tools,
        "has_media": has_media,
    }


async def ask_about(intents: list[Message], *, stops_to_wait: bool) -> Message:
    """Has people asked about those of an answer's calls that need it, before any of them begins."""
    reply = await post_patiently_async("/ask", {"calls": intents})
    if reply["verdict"] == "wait" and (stops_to_wait or reply["error"]):
        raise stop_for(reply["error"])
    return reply
