"""A support agent on the OpenAI Agents SDK."""

import asyncio
import contextlib

import agents
from agents import Agent, GuardrailFunctionOutput, function_tool
from agents.mcp import MCPServerStdio, MCPServerStreamableHttp
from agents.run_internal import run_loop, turn_preparation
from pydantic import BaseModel
from shop import GATED, MCP_SHOP, NAMED, SETUP, main, refund, send

import perdure
from perdure.openai_agents import _patches, run_durably, run_durably_sync

assert agents.__version__.startswith("0.20.") == (SETUP["framework"] == "agents-0.20")
if SETUP["api"] == "openai-chat":
    agents.set_default_openai_api("chat_completions")


class Verdict(BaseModel):
    refunded: bool


@function_tool(needs_approval="lookup_order" in GATED)
@perdure.tool(effect="read")
def lookup_order(order: str) -> str:
    return send("lookup_order", order=order)


@agents.tool_input_guardrail
async def screen(data):
    for _ in range(100):  # The calls after it get to their tools first.
        await asyncio.sleep(0)
    if "blocked" in data.context.tool_arguments:
        return agents.ToolGuardrailFunctionOutput.reject_content("not allowed")
    return agents.ToolGuardrailFunctionOutput.allow()


def tell(_context, error):
    return SETUP["error_text"]


@function_tool(
    needs_approval="issue_refund" in GATED,
    timeout=SETUP.get("timeout"),
    tool_input_guardrails=[screen],
    **({"failure_error_function": tell} if "error_text" in SETUP else {}),
)
async def issue_refund(order: str) -> str:
    return await asyncio.to_thread(refund, order)


@perdure.tool(key="order", approval=lambda args: args["order"] == "big" and "a big order")
@function_tool
def send_email(order: str) -> str:
    return send("send_email", order=order)


@function_tool(needs_approval="lookup" in GATED)
def lookup(order: str) -> str:
    return send("lookup", order=order)


@agents.output_guardrail
def no_promises(_context, _agent, output):
    return GuardrailFunctionOutput(None, "promise" in str(output))


specialist = Agent(name="specialist", instructions="specialist", tools=[lookup])


@function_tool
@perdure.tool(effect="read")
async def consult(question: str) -> str:
    return str((await agents.Runner.run(specialist, question)).final_output)


@function_tool
def list_tags() -> set[str]:
    return set("abcdefghijklmnop")


streamed = {"on_stream": lambda _: None} if SETUP.get("streamed") else {}
support = Agent(
    name="support",
    instructions="support",
    tools=[
        lookup_order,
        issue_refund,
        send_email,
        consult,
        list_tags,
        specialist.as_tool("specialist", "Knows orders.", needs_approval="specialist" in GATED, **streamed),
    ],
    handoffs=[Agent(name="billing", instructions="billing", tools=[issue_refund])],
    output_guardrails=[] if "options" in SETUP else [no_promises],
    output_type=Verdict if SETUP.get("typed") else None,
)
if SETUP.get("hosted_mcp"):
    config = {
        "type": "mcp",
        "server_label": "shop",
        "server_url": SETUP["server"],
        "require_approval": "always",
    }
    support.tools.append(agents.HostedMCPTool(tool_config=config))
if SETUP.get("local_shell"):
    support.tools.append(agents.LocalShellTool(executor=lambda _: ""))
options = SETUP.get("options", {}) | NAMED
if SETUP.get("executor") == "one_at_a_time":
    options["run_config"] = agents.RunConfig(
        tool_execution=agents.ToolExecutionConfig(max_function_tool_concurrency=1)
    )
if SETUP.get("session"):
    options["session"] = agents.SQLiteSession("ana", "sessions.db")


async def run_with_mcp():
    async with contextlib.AsyncExitStack() as stack:
        approval = {"buy": "always"} if "buy" in GATED else None
        server = MCPServerStdio(MCP_SHOP, require_approval=approval)
        if SETUP["mcp"] == "http":
            url = f"{SETUP['server']}/mcp"
            server = MCPServerStreamableHttp(
                {"url": url},
                max_retry_attempts=-1,
                retry_backoff_seconds_base=0,
                client_session_timeout_seconds=60,
            )
        support.mcp_servers = [await stack.enter_async_context(server)]
        return await run_durably(
            support, "Refund order 17.", tools={"look": perdure.tool(effect="read")} | NAMED.get("tools", {})
        )


def unhook(what):
    """As if a release of the SDK no longer went through what is patched."""
    _patches.install()
    if what in ("model", "both"):
        run_loop.get_model = turn_preparation.get_model
    if what in ("tools", "both"):
        run_loop.get_all_tools = agents.run.get_all_tools = turn_preparation.get_all_tools


def run():
    if "unhooked" in SETUP:
        unhook(SETUP["unhooked"])
    if SETUP.get("plain"):
        return agents.Runner.run_sync(support, "Refund order 17.").final_output
    result = (
        asyncio.run(run_with_mcp())
        if SETUP.get("mcp")
        else run_durably_sync(support, "Refund order 17.", **options)
    )
    return f"interrupted by {result.interruptions[0].name}" if result.interruptions else result.final_output


main(run)
