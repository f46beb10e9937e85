"""The DAGs that many stories share."""

from typing import Any

from driver import Dag
from loopback import Server
from replies import Reply, Request, asks, says

LOOKUP = ("lookup_order", {"order": "17"})
REFUND = ("issue_refund", {"order": "17", "amount": 850})


def agent_dag(server: Server, tools: dict[str, dict[str, Any]], **task_keys: Any) -> Dag:
    """The task `settle`, whose agent `support` has these tools. One that names no program is the server's."""
    defined = {}
    for name, keys in tools.items():
        target = {} if keys.keys() & {"command", "shell"} else {"http": server.tool(name).url}
        defined[name] = {"description": f"Does {name}.", "parameters": {"type": "object"}, **target, **keys}
    return {
        "id": "refunds",
        "defaults": {"retry_delay": 0},
        "models": {"main": server.model().definition()},
        "tools": defined,
        "agents": {"support": {"model": "main", "instructions": "Settle the ticket.", "tools": list(tools)}},
        "tasks": {"settle": {"agent": "support", "prompt": "Refund order 17.", **task_keys}},
    }


def refund_dag(server: Server, refund: dict[str, Any] | None = None, **task_keys: Any) -> Dag:
    """The model looks the order up, refunds it and says so. `refund` holds more keys of that tool."""
    server.model().script(asks(LOOKUP), asks(REFUND), says("Refunded."))
    parameters = {
        "type": "object",
        "properties": {"order": {"type": "string"}, "amount": {"type": "number"}},
        "required": ["order", "amount"],
    }
    tools = {"lookup_order": {"effect": "read"}, "issue_refund": {"parameters": parameters, **(refund or {})}}
    return agent_dag(server, tools, **task_keys)


def add_specialist(server: Server, dag: Dag, *tools: str) -> None:
    """Moves the tools to an agent `specialist`, with the model `inner`, which `support` may call."""
    dag["models"]["inner"] = server.model("inner").definition()
    dag["agents"]["specialist"] = {"model": "inner", "description": "Knows orders.", "tools": list(tools)}
    support = dag["agents"]["support"]
    support["tools"] = ["specialist", *(tool for tool in support["tools"] if tool not in tools)]


def noting(name: str, then: str = "true", **keys: Any) -> dict[str, Any]:
    """A task that adds its name to the file `ran`, and then runs a script."""
    return {"shell": f"echo {name} >> ran; {then}", **keys}


def posting(server: Server, tool: str, what: Any = "{{ run.id }}", **keys: Any) -> dict[str, Any]:
    """A task that sends a value to one of the server's tools, where `posted` finds it. It may run again."""
    request = {"url": server.tool(tool).url, "method": "POST", "body": {"what": what}}
    return {"http": request, "effect": "read", **keys}


def posted(server: Server, tool: str) -> list[Any]:
    return [body["what"] for body in server.tool(tool).arguments]


def tickets_dag(server: Server, tickets: Any, **task_keys: Any) -> Dag:
    """An instance of `settle` for each ticket, whose model refunds the order that its prompt names."""

    def refund(request: Request) -> Reply:
        return asks(("issue_refund", {"order": ticket_of(request)}))(request)

    server.model().script(refund, lambda request: says(f"Refunded {ticket_of(request)}."))
    return agent_dag(
        server, {"issue_refund": {}}, **{"for_each": tickets, "prompt": "{{ item }}"} | task_keys
    )


def ticket_of(request: Request) -> str:
    return next(message["content"] for message in request.json["messages"] if message["role"] == "user")
