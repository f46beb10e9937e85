"""docs/openapi.json, and checking a response against it."""

import functools
import json
from dataclasses import dataclass
from email.message import Message
from pathlib import Path
from typing import Any

from jsonschema import Draft202012Validator
from referencing import Registry
from referencing.jsonschema import DRAFT202012

PROJECT = Path(__file__).parents[3]
SPEC_BYTES = (PROJECT / "docs" / "openapi.json").read_bytes()
SPEC = json.loads(SPEC_BYTES)
ROLES: list[str] = SPEC["components"]["schemas"]["Role"]["enum"]
# What an operation's `default` response stands for.
ON_ANY_ROUTE = (405, 408, 413, 414, 431, 503)


@dataclass
class Response:
    status: int
    headers: Message
    body: bytes

    @property
    def json(self) -> Any:
        return json.loads(self.body)

    @property
    def error(self) -> dict[str, str]:
        return self.json["error"]


def followed(node: dict[str, Any]) -> dict[str, Any]:
    """What a reference to a component stands for."""
    if "$ref" not in node:
        return node
    _, _, section, name = node["$ref"].split("/")
    return SPEC["components"][section][name]


@functools.cache
def _validator(schema: str) -> Draft202012Validator:
    return Draft202012Validator(
        json.loads(schema.replace('"#/', '"urn:api#/')),
        registry=Registry().with_resource("urn:api", DRAFT202012.create_resource(SPEC)),
        format_checker=Draft202012Validator.FORMAT_CHECKER,
    )


def check_value(schema: dict[str, Any], value: Any) -> None:
    _validator(json.dumps(schema)).validate(value)


def check_response(described: dict[str, Any], response: Response) -> None:
    described = followed(described)
    for header in described.get("headers", {}):
        assert response.headers[header], f"a {response.status} lacks {header}"
    kind = response.headers.get_content_type()
    assert kind in described["content"], f"a {response.status} is {kind}"
    value = response.json if kind == "application/json" else response.body.decode()
    check_value(described["content"][kind]["schema"], value)


def check_refusal(response: Response) -> None:
    check_response(SPEC["components"]["responses"][f"Error{response.status}"], response)
    assert response.error["message"]


@dataclass(frozen=True)
class Operation:
    method: str
    path: str
    described: dict[str, Any]

    @property
    def role(self) -> str | None:
        return self.described.get("x-role")

    def allows(self, role: str) -> bool:
        return role == "admin" or self.role in (None, "viewer", role)

    @property
    def body_schema(self) -> dict[str, Any] | None:
        body = self.described.get("requestBody")
        return followed(body["content"]["application/json"]["schema"]) if body else None

    def parameters(self, place: str) -> dict[str, dict[str, Any]]:
        """The schemas of those in the "path" or the "query"."""
        given = map(followed, self.described.get("parameters", []))
        return {parameter["name"]: parameter["schema"] for parameter in given if parameter["in"] == place}

    def check(self, response: Response) -> None:
        if described := self.described["responses"].get(str(response.status)):
            check_response(described, response)
        else:
            assert response.status in ON_ANY_ROUTE, f"{self.method} {self.path} does not list {response}"
            check_refusal(response)


def _operations(at_own_server: bool) -> dict[str, Operation]:
    return {
        described["operationId"]: Operation(method.upper(), path, described)
        for path, methods in SPEC["paths"].items()
        for method, described in methods.items()
        if ("servers" in described) == at_own_server and "x-signed" not in described
    }


OPERATIONS = _operations(False)
STEP_OPERATIONS = _operations(True)  # Those of a task's own process.
WEBHOOK = Operation(
    "POST", path := "/hooks/{dag}/{trigger}", SPEC["paths"][path]["post"]
)  # It takes no token.
