"""The decorator that makes a function's calls durable."""

import functools
import inspect
import json
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from typing import Any, NoReturn, TypeVar, cast, overload

from perdure._errors import UnsupportedToolDeferralError
from perdure._outcomes import error_in
from perdure._policy import ATTRIBUTE, Approval, Effect, Key, OnError, Policy, policy_of
from perdure._steps import Message, Step, in_task, succeeded
from perdure._values import from_text, to_json, to_text

T = TypeVar("T")

# The policy of the call that a framework's integration is making. Its function needs no second step.
journaled: ContextVar[Policy | None] = ContextVar("journaled", default=None)

_JSON_TYPES = {str: "string", int: "number", float: "number", bool: "boolean", list: "array", dict: "object"}


class Decorator:
    def __init__(self, policy: Policy) -> None:
        self._perdure_policy = policy

    def __call__(self, target: T) -> T:
        # The tools of the Agents SDK and of Strands, which their integrations run.
        if hasattr(target, "on_invoke_tool") or hasattr(target, "tool_spec"):
            setattr(target, ATTRIBUTE, self._perdure_policy)
            return target
        if not callable(target) or inspect.isgeneratorfunction(target) or inspect.isasyncgenfunction(target):
            raise TypeError(f"perdure.tool takes a function that returns its result, not {target!r}")
        return cast(T, _durable(target, self._perdure_policy))


@overload
def tool(function: T, /) -> T: ...


@overload
def tool(
    *,
    effect: Effect = ...,
    approval: Approval = ...,
    key: Key | None = ...,
    on_error: OnError = ...,
    name: str | None = ...,
) -> Decorator: ...


def tool(
    function: object = None,
    /,
    *,
    effect: Effect = "once",
    approval: Approval = False,
    key: Key | None = None,
    on_error: OnError = "tell_model",
    name: str | None = None,
) -> object:
    """Journals each call of a sync or async function, so that a retry gets its result and does not run it.

    effect: "read" runs freely, "idempotent" may be sent again with the same `idempotency_key()`, and "once" never is.
    approval: True, or a function of the arguments, as a dict, that returns True or the reason to ask a person.
    key: an argument's name, or a function of the arguments. The tool acts once for each key, across the DAG's runs.
    on_error: "fail" declares that a call which raised is safe to run again.
    name: the tool's name in the journal, if not the function's.

    Outside a task the function is simply called, unless it needs approval.
    """
    decorator = Decorator(Policy(effect, approval, key, on_error, name))
    return decorator if function is None else decorator(function)


def policies_in(tools: Mapping[str, Decorator] | None) -> dict[str, Policy]:
    policies = {}
    for name, decorator in (tools or {}).items():
        if (policy := policy_of(decorator)) is None:
            raise TypeError(f"tools[{name!r}] must be what perdure.tool(...) returns, not {decorator!r}")
        policies[name] = policy
    return policies


class _Call:
    def __init__(self, function: Callable[..., Any], policy: Policy, /, *args: Any, **kwargs: Any) -> None:
        self.policy = policy
        self.name = policy.name or function.__name__
        self.bound = inspect.signature(function).bind(*args, **kwargs)
        self.bound.apply_defaults()
        self.editable: set[str] = set()
        self.arguments = {
            name: value for name, value in self.bound.arguments.items() if name not in ("self", "cls")
        }

    def is_plain(self) -> bool:
        if journaled.get() is self.policy:
            return True
        if not in_task() and (reason := self.policy.reason_to_ask(self.arguments)):
            raise UnsupportedToolDeferralError(
                f"{self.name} needs approval: {reason}. Outside a task nobody can be asked."
            )
        return not in_task()

    def step(self) -> Step:
        def refuse(value: object) -> NoReturn:
            raise TypeError(
                f"{self.name} was given a {type(value).__name__}, which cannot be recorded; pass plain data"
            )

        given = {name: to_json(value, refuse) for name, value in self.arguments.items()}
        # A person may edit an argument that is plain JSON, to another of its type.
        self.editable = {name for name, value in self.arguments.items() if given[name] == value}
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
            "effect": self.policy.effect,
            "approval": self.policy.reason_to_ask(self.arguments),
            "key": self.policy.key_of(self.arguments),
            "parameters": {
                "type": "object",
                "properties": properties,
                "required": list(given),
                "additionalProperties": False,
            },
        }
        return Step(intent, keeps_errors=self.policy.effect == "once" and self.policy.on_error != "fail")

    def as_approved(self, go: Message) -> inspect.BoundArguments:
        edits = go.get("arguments", {})
        self.bound.arguments.update(
            {
                name: edits[name]
                for name in self.editable & edits.keys()
                if edits[name] != self.arguments[name]
            }
        )
        return self.bound

    def result(self, step: Step, reply: Message) -> Any:
        def refuse(shown: str) -> NoReturn:
            raise TypeError(
                f"{self.name} ran, but returned {json.dumps(shown[:100])}, which cannot be recorded; return plain data"
            )

        if reply["outcome"] != "succeeded":
            raise step.error or error_in(reply, self.name)
        return from_text(reply["result"], refuse)


def _durable(function: Callable[..., Any], policy: Policy) -> Callable[..., Any]:
    def call_sync(*args: Any, **kwargs: Any) -> Any:
        call = _Call(function, policy, *args, **kwargs)
        if call.is_plain():
            return function(*args, **kwargs)

        def act(go: Message) -> Message:
            bound = call.as_approved(go)
            return succeeded(to_text(function(*bound.args, **bound.kwargs)))

        step = call.step()
        return call.result(step, step.take(act))

    async def call_async(*args: Any, **kwargs: Any) -> Any:
        call = _Call(function, policy, *args, **kwargs)
        if call.is_plain():
            return await function(*args, **kwargs)

        async def act(go: Message) -> Message:
            bound = call.as_approved(go)
            return succeeded(to_text(await function(*bound.args, **bound.kwargs)))

        step = call.step()
        return call.result(step, await step.take_async(act))

    durable = functools.wraps(function)(call_async if inspect.iscoroutinefunction(function) else call_sync)
    setattr(durable, ATTRIBUTE, policy)
    return durable
