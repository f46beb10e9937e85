"""Functions whose calls are steps."""

import functools
import inspect
import json
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from typing import Any, NoReturn

from perdure._errors import UnsupportedToolDeferralError
from perdure._outcomes import error_in
from perdure._policy import ATTRIBUTE, Arguments, Policy
from perdure._reimport import refuse_in_import
from perdure._steps import Message, Step, in_task, succeeded
from perdure._stopping import carried, setting
from perdure._values import from_text, to_json, to_text

# The policy of the call that a framework's integration is making. Its function needs no second step.
journaled: ContextVar[Policy | None] = ContextVar("journaled", default=None)

_JSON_TYPES = {str: "string", int: "number", float: "number", bool: "boolean", list: "array", dict: "object"}


def refuse_if_gated(name: str, policy: Policy, arguments: Arguments) -> None:
    """For a call outside a task."""
    if reason := policy.reason_to_ask(arguments):
        message = f"{name} needs approval: {reason}. Outside a task nobody can be asked."
        raise carried(UnsupportedToolDeferralError(message))


class FunctionCall:
    """Both ways to make it take a function of the arguments that a person changed."""

    def __init__(self, name: str, policy: Policy, arguments: Arguments) -> None:
        self.name = policy.name or name
        self.policy = policy
        self.arguments = arguments
        self.editable: set[str] = set()

    def make(self, run: Callable[[Arguments], object]) -> Any:
        if self._is_plain():
            with setting(journaled, None):
                return run({})
        step = self._step()
        return self._result(step, step.take(lambda go: succeeded(to_text(run(self._edits_in(go))))))

    async def make_async(self, run: Callable[[Arguments], Awaitable[object]]) -> Any:
        if self._is_plain():
            with setting(journaled, None):
                return await run({})

        async def act(go: Message) -> Message:
            return succeeded(to_text(await run(self._edits_in(go))))

        step = self._step()
        return self._result(step, await step.take_async(act))

    def _is_plain(self) -> bool:
        if journaled.get() is self.policy:
            return True
        if self.policy.effect != "read":
            refuse_in_import(self.name)
        if not in_task():
            refuse_if_gated(self.name, self.policy, self.arguments)
        return not in_task()

    def _step(self) -> Step:
        def refuse(value: object) -> NoReturn:
            raise TypeError(
                f"{self.name} was given a {type(value).__name__}, which cannot be recorded; pass plain data"
            )

        given = {name: to_json(value, refuse) for name, value in self.arguments.items()}
        # A person may edit an argument that is plain JSON, to another of its type.
        self.editable = {name for name, value in self.arguments.items() if given[name] == value}
        self.editable.difference_update(self.policy.key_arguments(self.arguments))
        properties = {
            name: {"const": value}
            if name not in self.editable
            else {"type": _JSON_TYPES[type(value)]}
            if value is not None
            else {}
            for name, value in given.items()
        }
        intent = {
            "name": self.name,
            "arguments": given,
            **self.policy.terms(),
            **self.policy.remedies.terms("function"),
            "approval": self.policy.reason_to_ask(self.arguments),
            "key": self.policy.key_of(self.arguments),
            "parameters": {
                "type": "object",
                "properties": properties,
                "required": list(given),
                "additionalProperties": False,
            },
        }
        return Step(intent)

    def _edits_in(self, go: Message) -> Arguments:
        edits = go.get("arguments", {})
        return {
            name: edits[name] for name in self.editable & edits.keys() if edits[name] != self.arguments[name]
        }

    def _result(self, step: Step, reply: Message) -> Any:
        def refuse(shown: str) -> NoReturn:
            raise TypeError(
                f"{self.name} ran, but returned {json.dumps(shown[:100])}, which cannot be recorded; return plain data"
            )

        if reply["outcome"] != "succeeded":
            raise step.error or error_in(reply, self.name)
        return from_text(reply["result"], refuse)


def durable_function(function: Callable[..., Any], policy: Policy) -> Callable[..., Any]:
    def prepare(*args: Any, **kwargs: Any) -> tuple[FunctionCall, Callable[[Arguments], Any]]:
        bound = inspect.signature(function).bind(*args, **kwargs)
        bound.apply_defaults()

        def run(edits: Arguments) -> Any:
            bound.arguments.update(edits)
            return function(*bound.args, **bound.kwargs) if edits else function(*args, **kwargs)

        arguments = {name: value for name, value in bound.arguments.items() if name not in ("self", "cls")}
        return FunctionCall(policy.name or function.__name__, policy, arguments), run

    def call_sync(*args: Any, **kwargs: Any) -> Any:
        call, run = prepare(*args, **kwargs)
        return call.make(run)

    async def call_async(*args: Any, **kwargs: Any) -> Any:
        call, run = prepare(*args, **kwargs)
        return await call.make_async(run)

    durable = functools.wraps(function)(call_async if inspect.iscoroutinefunction(function) else call_sync)
    setattr(durable, ATTRIBUTE, policy)
    return durable
