"""A support agent on the OpenAI Agents SDK. Only the last line and the import for it know of Perdure."""

import sys

from agents import Agent, OpenAIProvider, RunConfig, function_tool

from perdure.openai_agents import run_durably_sync


@function_tool
def lookup_order(order: str) -> str:
    """Fetch one order."""
    return f"Order {order} cost 850 and arrived broken."


@function_tool(needs_approval=True)
def issue_refund(order: str, amount: float) -> str:
    """Refund an order."""
    with open("refunds.txt", "a") as refunds:
        print(order, amount, file=refunds)
    return "Refunded."


support = Agent(
    name="support", instructions="Settle the ticket with your tools.", tools=[lookup_order, issue_refund]
)
chat_completions = RunConfig(model_provider=OpenAIProvider(use_responses=False))
print(run_durably_sync(support, sys.stdin.read(), run_config=chat_completions).final_output)
