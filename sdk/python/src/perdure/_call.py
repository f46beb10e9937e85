"""A call that a model asked for, on its way through a framework to the journal."""

import json
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Any, NoReturn

from perdure._function import journaled
from perdure._observations import NO_EFFECT, Observation
from perdure._order import Turn
from perdure._outcomes import ending_for, ending_told, error_in, was_raised
from perdure._policy import UNDECLARED, Policy
from perdure._remedies import Form
from perdure._steps import Message, Step, post_async, post_patiently_async
from perdure._stopping import durable_work, setting

_LONGEST_NAME = 64


def arguments_in(text: str) -> dict[str, Any]:
    """What is not an object that the engine can hold is recorded as text."""

    def refuse(_: str) -> NoReturn:
        raise ValueError

    def whole(digits: str) -> int:
        return number if -(2**63) <= (number := int(digits)) < 2**64 else refuse(digits)

    try:
        value = json.loads(text or "{}", parse_constant=refuse, parse_int=whole)
        json.dumps(value, allow_nan=False)
    except (ValueError, RecursionError):
        value = None
    return value if isinstance(value, dict) else {"input": text}


@dataclass(eq=False)
class Call:
    agent: str
    tool: str
    arguments: dict[str, Any]
    parent: int | None = None
    place: int | None = None
    policy: Policy = UNDECLARED
    parameters: Mapping[str, Any] | None = None
    reason: str | None = None  # The framework's own, to ask a person.
    is_agent: bool = False
    answer: Sequence["Call"] = field(default=(), repr=False)  # All of its calls, in order.
    turn: Turn = field(default_factory=Turn)
    _error: BaseException | None = None  # Of its last try in this process.

    def identity(self) -> Message:
        return {
            "name": self.policy.name or self.tool,
            "agent": self.agent,
            "parent": self.parent,
            "call": self.place,
            "arguments": self.arguments,
        }

    def acts(self) -> bool:
        """An agent does not: its calls are its effects."""
        return not self.is_agent and self.policy.effect != "read"

    @asynccontextmanager
    async def in_turn(self) -> AsyncIterator[None]:
        """Around all that the framework does to make it."""
        try:
            async with durable_work(on_error=self.turn.end):
                is_parallel = self.acts() and self.policy.parallel
                for earlier in () if is_parallel else self.answer[: (self.place or 1) - 1]:
                    if earlier.acts() or (earlier.is_agent and self.acts()):
                        await earlier.turn.wait()
                yield
        finally:
            self.turn.end()

    async def note_refusal(self, text: str) -> None:
        """Tells the engine of an effect that the framework will not make, so that the effects after it do not run.
        Any verdict but `go` is left for them to meet."""
        if not self.acts() or not any(later.acts() for later in self.answer[self.place :]):
            return
        intent = self.identity() | {
            "repeat": "allow",
            "parallel": True,
        }  # Nothing leaves, so it need not wait.
        intent["name"] = (self.policy.name or self.tool)[
            :_LONGEST_NAME
        ] or "tool"  # A model may have made it up.
        reply = await post_patiently_async("", intent)
        if reply["verdict"] == "go":
            await post_async(
                f"/{reply['step']}/finish", {"outcome": "errored", "result": text, "saw": [NO_EFFECT]}
            )

    def reason_to_ask(self) -> str | None:
        return self.reason or self.policy.reason_to_ask(self.arguments)

    def intent(self) -> Message:
        """Raises ValueError if the tool's key cannot be made from the arguments."""
        return self.identity() | {
            **self.policy.terms(),
            "effect": self.policy.effect if self.acts() else "read",
            "approval": self.reason_to_ask(),
            "key": None if self.is_agent else self.policy.key_of(self.arguments),
            "parameters": self._schema_of_edits(),
        }

    def _schema_of_edits(self) -> Mapping[str, Any] | None:
        if (
            self.is_agent
            or self.parameters is None
            or not (names := self.policy.key_arguments(self.arguments))
        ):
            return self.parameters
        fixed = {"properties": {name: {"const": self.arguments[name]} for name in names}, "required": names}
        return {**self.parameters, "allOf": [*self.parameters.get("allOf", ()), fixed]}

    async def make(self, act: Callable[[Message], Awaitable[Message]], form: Form) -> Message:
        """Returns the engine's reply if it has a result for the model, and otherwise raises the call's error."""
        try:
            step = Step(self.intent() | self.policy.remedies.terms(form), on_wait=self.turn.end)
        except ValueError as error:
            told = json.dumps({"error": "invalid_arguments", "message": f"The tool did not run: {error}."})
            await self.note_refusal(told)
            return {"outcome": "errored", "result": told}
        with setting(journaled, self.policy):
            reply = await step.take_async(act)
        if reply["outcome"] != "succeeded" and was_raised(reply):
            raise step.error or self._error or error_in(reply, self.tool)
        return reply

    def ending_for(self, error: BaseException, saw: list[Observation], told: str | None) -> Message:
        """`told` is the result that the framework made of the error for the model, unless it raised it."""
        self._error = error
        return ending_for(error, self.acts(), saw) if told is None else ending_told(told, error, saw)
