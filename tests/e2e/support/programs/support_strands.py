"""A support agent on Strands."""

import asyncio

from executors import EXECUTORS
from mcp import StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client
from pydantic import BaseModel
from shop import GATED, MCP_SHOP, NAMED, SETUP, main, refund, send
from strands import Agent, ToolContext, tool
from strands.hooks import AfterToolCallEvent, BeforeToolCallEvent, BeforeToolsEvent
from strands.middleware import ExecuteToolStage, InvokeModelStage
from strands.tools.mcp import MCPClient

import perdure
from perdure.strands import invoke_durably


class Verdict(BaseModel):
    refunded: bool


@tool
@perdure.tool(effect="read")
def lookup_order(order: str) -> str:
    """Fetches an order."""
    return send("lookup_order", order=order)


@tool(context=True)
def issue_refund(order: str, tool_context: ToolContext) -> str:
    """Refunds an order."""
    if SETUP.get("asks_inside") and tool_context.interrupt("refund", reason={"order": order}) != "y":
        return "not refunded"
    if SETUP.get("asks_again") == "inside" and not tool_context.interrupt("again"):
        return "not refunded"
    try:
        return refund(order)
    except OSError:
        if "error_text" not in SETUP:
            raise
    return {"status": "error", "content": [{"text": SETUP["error_text"]}]}


@perdure.tool(key="order", approval=lambda args: args["order"] == "big" and "a big order")
@tool
def send_email(order: str) -> str:
    """Writes to the customer."""
    return send("send_email", order=order)


@tool
def lookup(order: str) -> str:
    """Fetches an order's history."""
    return send("lookup", order=order)


@tool
@perdure.tool(effect="read")
def consult(question: str) -> str:
    """Asks a specialist."""
    return str(agent("specialist", [lookup])(question)).strip()


retried = set()


def after_call(event: AfterToolCallEvent) -> None:
    if SETUP.get("retries") == "hook" and event.exception and event.tool_use["toolUseId"] not in retried:
        retried.add(event.tool_use["toolUseId"])
        event.retry = True
    if SETUP.get("names_errors") and event.exception:
        event.result["content"] = [{"text": type(event.exception).__name__}]


async def before_call(event: BeforeToolCallEvent) -> None:
    if event.tool_use["name"] == "issue_refund":
        for _ in range(100):  # The calls after it get to their tools first.
            await asyncio.sleep(0)
    if "blocked" in str(event.tool_use["input"]):
        event.cancel_tool = "not allowed"
    if event.tool_use["name"] in GATED and event.interrupt("approval", reason="it is gated") != "y":
        event.cancel_tool = "not allowed"
    if event.tool_use["name"] in GATED and SETUP.get("asks_again") == "hook" and not event.interrupt("again"):
        event.cancel_tool = "not allowed"


def before_answer(event: BeforeToolsEvent) -> None:
    names = [block["toolUse"]["name"] for block in event.message["content"] if "toolUse" in block]
    if SETUP.get("asks_before") in names and not event.interrupt("batch", reason=names):
        event.cancel = "the batch was refused"


async def try_twice(context, proceed):
    events = [event async for event in proceed(context)]
    yield ([event async for event in proceed(context)] if events[-1].exception else events)[-1]


async def ask_first(context, proceed):
    if context.tool_use["name"] == "issue_refund":
        context.interrupt("first")
    async for event in proceed(context):
        yield event


def unhook(made, what):
    """As if a release of Strands no longer went through that middleware."""
    add = made.add_middleware
    passed_by = {"model": [InvokeModelStage], "tools": [ExecuteToolStage]}.get(
        what, [InvokeModelStage, ExecuteToolStage]
    )
    made.add_middleware = lambda stage, handler: stage in passed_by or add(stage, handler)


def new_model():
    """Each provider's SDK takes seconds to import, so only the one in use is."""
    if SETUP["api"] == "anthropic":
        from strands.models.anthropic import AnthropicModel

        return AnthropicModel(model_id="m", max_tokens=100)
    from strands.models.openai import OpenAIModel

    return OpenAIModel(model_id="m")


def agent(name, tools):
    model = new_model()
    executor = EXECUTORS[SETUP.get("executor", "concurrent")]()
    made = Agent(
        model, name=name, system_prompt=name, tools=tools, callback_handler=None, tool_executor=executor
    )
    made.hooks.add_callback(BeforeToolCallEvent, before_call)
    made.hooks.add_callback(BeforeToolsEvent, before_answer)
    made.hooks.add_callback(AfterToolCallEvent, after_call)
    if SETUP.get("retries") == "middleware":
        made.add_middleware(ExecuteToolStage, try_twice)
    if SETUP.get("middleware_asks"):
        made.add_middleware(ExecuteToolStage, ask_first)
    if "unhooked" in SETUP:
        unhook(made, SETUP["unhooked"])
    return made


def run():
    tools = [
        lookup_order,
        issue_refund,
        send_email,
        consult,
        agent("specialist", [lookup]).as_tool(name="specialist", description="Knows orders."),
    ]
    if SETUP.get("mcp") == "http":
        tools.append(MCPClient(lambda: streamable_http_client(f"{SETUP['server']}/mcp"), auto_reconnect=True))
    elif SETUP.get("mcp"):
        tools.append(MCPClient(lambda: stdio_client(StdioServerParameters(**MCP_SHOP))))
    support = agent("support", tools)
    typed = {"structured_output_model": Verdict} if SETUP.get("typed") else {}
    options = {"tools": {"look": perdure.tool(effect="read")}} | NAMED | typed
    try:
        prompt = "Refund order 17."
        result = support(prompt) if SETUP.get("plain") else invoke_durably(support, prompt, **options)
    finally:
        support.cleanup()
    return (
        f"interrupted by {result.interrupts[0].name}"
        if result.interrupts
        else result.structured_output or str(result).strip()
    )


main(run)
