"""Checks made through the SDK's public hooks, which fire even if a release has moved what is patched."""

from typing import Any

import agents
from agents import ModelBehaviorError, UserError
from agents.lifecycle import RunHooksBase

from perdure._conversation import refuse_to_go_on
from perdure.openai_agents._scope import Scope


def not_hooked(what: str) -> UserError:
    return UserError(
        f"Perdure's hooks into the Agents SDK {agents.__version__} did not fire, so {what} would not be "
        "journaled. Install a version that Perdure's docs name as tested."
    )


class _CheckingHooks(RunHooksBase[Any, Any]):
    def __init__(self, scope: Scope, hooks: RunHooksBase[Any, Any]) -> None:
        self.scope = scope
        self._hooks = hooks
        for name in vars(RunHooksBase).keys() - vars(_CheckingHooks).keys():
            if name.startswith("on_"):
                setattr(self, name, getattr(hooks, name))

    async def on_llm_end(self, context: Any, agent: Any, response: Any) -> None:
        """A journaled answer also vouches for the tools, which were checked with its request."""
        if not self.scope.conversation.take_new_answer():
            await refuse_to_go_on(not_hooked(f"the answers and calls of {agent.name}"))
        await self._hooks.on_llm_end(context, agent, response)

    async def on_agent_end(self, context: Any, agent: Any, output: Any) -> None:
        # An error handler may have given another output in the answer's place.
        if (flaw := self.scope.conversation.flaw) and isinstance(output, str) and output == self.scope.text:
            raise ModelBehaviorError(f"{agent.name}: {flaw}")
        await self._hooks.on_agent_end(context, agent, output)


def with_checks(scope: Scope | None, options: dict[str, Any]) -> dict[str, Any]:
    """The options of a run, with the checks added to its hooks."""
    hooks = options.get("hooks")
    hooks = RunHooksBase() if hooks is None else hooks
    is_checked = isinstance(hooks, _CheckingHooks) and hooks.scope is scope
    if scope is None or is_checked or not isinstance(hooks, RunHooksBase):  # The SDK refuses the last.
        return options
    return options | {"hooks": _CheckingHooks(scope, hooks)}
