"""Hooks into the SDK. Outside a durable run they change nothing.

The SDK's own hooks can watch a call but not replace it, and copies of the agents would miss those that handoffs,
`as_tool` and guardrails reach. So the functions by which its loop finds a model and tools, and runs
a call, are wrapped.
"""

import functools
import importlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from agents import Agent, RunContextWrapper, UserError
from agents.run import get_default_agent_runner, set_default_agent_runner

from perdure._conversation import Conversation
from perdure._stopping import setting
from perdure.openai_agents._hooks import with_checks
from perdure.openai_agents._model import DurableModel
from perdure.openai_agents._scope import Scope, next_scope, scope
from perdure.openai_agents._session import journaled_session
from perdure.openai_agents._tools import calls_of, durable_tool, tool_outside_a_task


@contextmanager
def _scope_for(agent: Agent[Any]) -> Iterator[Scope | None]:
    """A run that a guardrail or a tool starts inside a durable one is durable too."""
    own, outer = next_scope.get(), scope.get()
    if own is None or own.starting_agent is not agent:
        own = outer and Scope(Conversation(outer.conversation.policies), agent)
    with setting(scope, own), setting(next_scope, None):
        yield own


class _DurableRunner:
    def __init__(self, runner: Any) -> None:
        self._runner = runner

    def __getattr__(self, name: str) -> Any:
        return getattr(self._runner, name)

    async def run(self, starting_agent: Agent[Any], input: Any, **options: Any) -> Any:
        with _scope_for(starting_agent) as own:
            options = with_checks(own, options)
            if own is None or options.get("session") is None:
                return await self._runner.run(starting_agent, input, **options)
            async with journaled_session(options["session"], starting_agent.name) as session:
                return await self._runner.run(starting_agent, input, **options | {"session": session})

    def run_sync(self, starting_agent: Agent[Any], input: Any, **options: Any) -> Any:
        with _scope_for(starting_agent) as own:
            _refuse_session(own, options)
            return self._runner.run_sync(starting_agent, input, **with_checks(own, options))

    def run_streamed(self, starting_agent: Agent[Any], input: Any, **options: Any) -> Any:
        with _scope_for(starting_agent) as own:
            _refuse_session(own, options)
            return self._runner.run_streamed(starting_agent, input, **with_checks(own, options))


def _refuse_session(own: Scope | None, options: dict[str, Any]) -> None:
    if own is not None and options.get("session") is not None:
        raise UserError(
            "Inside a durable run only Runner.run takes a session, which a replay would find changed."
        )


@functools.cache
def _wrap_the_loop() -> None:
    loop: Any = importlib.import_module("agents.run_internal.run_loop")
    get_model, get_all_tools = loop.get_model, loop.get_all_tools

    def get_durable_model(agent: Agent[Any], run_config: Any) -> Any:
        model = get_model(agent, run_config)
        return DurableModel(model, agent.name, own) if (own := scope.get()) else model

    async def get_durable_tools(agent: Agent[Any], context_wrapper: RunContextWrapper[Any]) -> Any:
        tools = await get_all_tools(agent, context_wrapper)
        if (own := scope.get()) is None:
            return list(map(tool_outside_a_task, tools))
        own.context = context_wrapper
        return [durable_tool(tool, agent.name, own) for tool in tools]

    loop.get_model, loop.get_all_tools = get_durable_model, get_durable_tools
    runner: Any = importlib.import_module("agents.run")
    if hasattr(runner, "get_all_tools"):  # Older versions list the tools there.
        runner.get_all_tools = get_durable_tools


@functools.cache
def _wrap_each_call() -> None:
    """The SDK gives each call a task, in the answer's order, which ends whether or not the tool is invoked."""
    batch: Any = importlib.import_module("agents.run_internal.tool_execution")._FunctionToolBatchExecutor
    run_call = batch._run_single_tool

    async def run_in_turn(self: object, *, func_tool: Any, tool_call: Any, **named: Any) -> Any:
        run = functools.partial(run_call, self, func_tool=func_tool, tool_call=tool_call, **named)
        return await (own.run_in_turn(tool_call, run) if (own := calls_of(func_tool)) else run())

    batch._run_single_tool = run_in_turn


def install() -> None:
    _wrap_the_loop()
    _wrap_each_call()
    runner: Any = get_default_agent_runner()
    if not isinstance(runner, _DurableRunner):
        runner = _DurableRunner(runner)
        set_default_agent_runner(runner)
