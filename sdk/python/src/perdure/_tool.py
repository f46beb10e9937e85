"""The decorator that makes a function's calls durable."""

import dataclasses
import functools
import inspect
import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar, cast, overload

from perdure._call import arguments_in
from perdure._function import FunctionCall, durable_function
from perdure._policy import ATTRIBUTE, Approval, Effect, Key, OnError, Policy, Repeat, policy_of
from perdure._reimport import refuse_in_import
from perdure._remedies import Check, Remedies, Undo
from perdure._stopping import in_framework, setting
from perdure._waits import Length

T = TypeVar("T")

# The `tools` of a run outside a task that could need approval.
gated_by_name: ContextVar[Mapping[str, Policy] | None] = ContextVar("gated_by_name", default=None)


def wrap_body(tool: Any, wrap: Callable[[Any], Any]) -> None:
    """Replaces what a tool of the Agents SDK runs, inside the handler that turns its errors into text."""
    holder, name = tool.on_invoke_tool, "_invoke_tool_impl"
    if not hasattr(holder, name):
        holder, name = tool, "on_invoke_tool"
    body = getattr(holder, name)
    setattr(holder, name, functools.wraps(body)(wrap(body)))


def apply_to_sdk_tool(tool: Any, policy: Policy) -> None:
    def wrap(body: Any) -> Any:
        async def invoke(context: object, text: str) -> Any:
            given = arguments_in(text)
            return await FunctionCall(tool.name, policy, given).make_async(
                lambda edits: body(context, json.dumps(given | edits) if edits else text)
            )

        return invoke

    wrap_body(tool, wrap)
    setattr(tool, ATTRIBUTE, policy)


def _durable(target: object, policy: Policy) -> Callable[..., Any]:
    if not callable(target) or inspect.isgeneratorfunction(target) or inspect.isasyncgenfunction(target):
        raise TypeError(
            f"perdure.tool takes a function that returns its result, not {target!r}. "
            "Any other tool of an agent can be named in `tools`."
        )
    return durable_function(target, policy)


class Decorator:
    def __init__(self, policy: Policy) -> None:
        self._perdure_policy = policy

    def __call__(self, target: T) -> T:
        policy = dataclasses.replace(self._perdure_policy)  # A tool is known by its policy's identity.
        tool: Any = target
        if hasattr(tool, "on_invoke_tool"):
            apply_to_sdk_tool(tool, policy)
        elif hasattr(tool, "_tool_func"):  # One of Strands.
            tool._tool_func = _durable(tool._tool_func, policy)
        else:
            return cast(T, _durable(target, policy))
        return target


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
    repeat: Repeat = ...,
    parallel: bool = ...,
    check: Check | None = ...,
    undo: Undo | None = ...,
    undo_check: Check | None = ...,
    undo_approval: bool = ...,
    lands_within: Length | None = ...,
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
    repeat: Repeat = "ask",
    parallel: bool = False,
    check: Check | None = None,
    undo: Undo | None = None,
    undo_check: Check | None = None,
    undo_approval: bool = False,
    lands_within: Length | None = None,
) -> object:
    """Journals each call of a sync or async function, so that a retry gets its result and does not run it.

    effect: "read" runs freely, "idempotent" may be sent again with the same `idempotency_key()`, and "once" never is.
    approval: True, or a function of the arguments, as a dict, that returns True or the reason to ask a person.
    key: an argument's name, or a function of the arguments. The tool acts once for each key, across the DAG's runs.
    on_error: "fail" declares that a call which raised did not act. Raising `NoEffect` declares it for one call.
    name: the tool's name in the journal, if not the function's.
    repeat: "allow" lets a model repeat a call without a person's approval.
    parallel: True lets a call run beside the earlier effects of its answer, whatever becomes of them.
    check: a function that finds out whether a call with an unknown outcome ran. It returns `Ran(result)` or `NotRan()`.
    undo: a function that takes a call back, or "keep". `undo_check` and `undo_approval` are its own.
    lands_within: how long a call or its undo can still act after it was cut off. Only then does `NotRan()` count.

    Those functions take any of `args`, `call` and, but for `check`, `result`. A new process imports them by name.

    Outside a task the function is simply called, unless it needs approval.
    """
    remedies = Remedies(check, undo, undo_check, undo_approval, lands_within)
    decorator = Decorator(Policy(effect, approval, key, on_error, name, repeat, parallel, remedies))
    return decorator if function is None else decorator(function)


def policies_in(tools: Mapping[str, Decorator] | None) -> dict[str, Policy]:
    policies = {}
    for name, decorator in (tools or {}).items():
        if (policy := policy_of(decorator)) is None:
            raise TypeError(f"tools[{name!r}] must be what perdure.tool(...) returns, not {decorator!r}")
        policies[name] = policy
    return policies


@contextmanager
def outside_a_task(tools: Mapping[str, Decorator] | None, install: Callable[[], None]) -> Iterator[None]:
    """Around a framework's own run, which a call that needs Perdure's approval must end."""
    refuse_in_import("an agent")
    gated = {name: policy for name, policy in policies_in(tools).items() if policy.approval is not False}
    if gated:
        install()
    with in_framework(), setting(gated_by_name, gated):
        yield
