"""A model that does what its latest message says, and the DAG of a desk that talks to customers."""

from typing import Any

from dags import agent_dag
from driver import Dag
from loopback import Server, Tool
from provider_apis import model_at
from replies import Reply, Request, asks, says

PNG = b"\x89PNG\r\n\x1a\n" + bytes(range(256))
PDF = b"%PDF-1.7\r\n\x00\xff\xfe invoice 17\n%%EOF"


def text_in(message: dict[str, Any]) -> str:
    content = message["content"] or ""
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)


def said(request: Request) -> list[str]:
    """The conversation's texts, without its calls."""
    return [text for message in request.json["messages"] if (text := text_in(message))]


def obey(request: Request) -> Reply:
    """To "refund N" it calls the tool, and to all else it says what it heard."""
    last = request.json["messages"][-1]
    words = text_in(last).split()
    if last["role"] == "tool":
        return says("Done.")
    if words[-2:-1] == ["refund"]:
        return asks(("issue_refund", {"order": words[-1]}))(request)
    return says(f"Heard {words[-1]}")


def chat_model(server: Server) -> Tool:
    return server.tool("provider")


def desk_dag(server: Server, refund: dict[str, Any] | None = None, **task_keys: Any) -> Dag:
    chat_model(server).always(obey)
    dag = agent_dag(server, {"issue_refund": refund or {}}, **{"prompt": "{{ params.text }}"} | task_keys)
    dag["agents"]["support"].pop("instructions", None)
    models = {"main": model_at(chat_model(server), "openai-chat")}
    return dag | {"id": "desk", "params": {"customer": "ada", "text": "hello"}, "models": models}


def params(text: str = "hello", customer: str = "ada") -> tuple[str, ...]:
    return "--param", f"text={text}", "--param", f"customer={customer}"
