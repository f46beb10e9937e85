"""A receiver whose effects can be looked up by their idempotency keys, and taken back."""

from collections.abc import Callable
from typing import Any
from urllib.parse import parse_qs, urlsplit

from loopback import Server, Tool
from replies import HANG_UP, Hold, Reply, Request


class Shop:
    """`log` has each effect and undo as it commits, such as "charge 1" and "undo charge 1"."""

    def __init__(self, server: Server) -> None:
        self.server = server
        self.log: list[str] = []
        self._done: dict[str, dict[str, Any]] = {}

    @property
    def standing(self) -> list[str]:
        return [line for line in self.log if not line.startswith("undo ") and f"undo {line}" not in self.log]

    def commit(self, request: Request) -> Reply:
        """It takes no notice of a key that it has seen, so a second send is a second effect."""
        name = request.endpoint
        if name.startswith("undo_"):
            number = int(request.path.rpartition("/")[2])
            self.log.append(f"undo {name.removeprefix('undo_')} {number}")
        else:
            number = 1 + sum(line.startswith(f"{name} ") for line in self.log)
            self.log.append(f"{name} {number}")
        self._done[request.headers["Idempotency-Key"]] = {"id": number}
        return Reply({"id": number})

    def commit_then(self, reply: Reply) -> Callable[[Request], Reply]:
        return lambda request: self.commit(request) and reply

    def hang(self, name: str, commits: bool = True) -> Hold:
        """The next call gets no reply."""
        self.server.holds.append(hold := Hold())

        def behaviour(request: Request) -> Reply:
            if commits:
                self.commit(request)
            hold(request)
            return HANG_UP

        self.tool(name).next(behaviour)
        return hold

    def tool(self, name: str) -> Tool:
        return self.server.tool(name)

    def check(self, **keys: Any) -> dict[str, Any]:
        self.tool("find").always(self._find)
        return {
            "http": self.tool("find").url + "?key={{ call.idempotency_key }}",
            "ran_when": "reply.status == 200 and length(reply.body) > 0",
            "not_ran_when": "reply.status == 200 and length(reply.body) == 0",
            "result": "reply.body[0]",
            **keys,
        }

    def undo(self, name: str, **keys: Any) -> dict[str, Any]:
        self.tool(f"undo_{name}").always(self.commit)
        return {"http": self.tool(f"undo_{name}").url + "/{{ result.id }}", **keys}

    def call(self, name: str, undone: bool = True, **keys: Any) -> dict[str, Any]:
        """The keys of a tool."""
        self.tool(name).always(self.commit)
        return {"http": self.tool(name).url, **({"undo": self.undo(name)} if undone else {}), **keys}

    def task(self, name: str, body: Any = "order 17", undone: bool = True, **keys: Any) -> dict[str, Any]:
        request = {"url": self.tool(name).url, "body": {"for": body}}
        return self.call(name, undone, **{"http": request, "output": "json", **keys})

    def _find(self, request: Request) -> Reply:
        key = parse_qs(urlsplit(request.path).query)["key"][0]
        return Reply([self._done[key]] if key in self._done else [])
