"""What an exception says of a call's outcome, and how it is recorded and raised again."""

import json
import re
from typing import Any

from perdure._errors import ToolFailedError, ToolRejectedError
from perdure._stopping import STOPS
from perdure._values import class_named, name_of_class

# By name, so that no HTTP or MCP library need be installed.
_NEVER_LEFT = {"ConnectionRefusedError", "gaierror"}
_WRAPS_A_REFUSAL = re.compile(r"(Connect(ion|or)?(DNS|Refused)?|NameResolution|Proxy)Error$")
_CUT_OFF = {
    "APIConnectionError",
    "BrokenResourceError",
    "CancelledError",
    "ChunkedEncodingError",
    "ClientConnectionError",
    "ClientPayloadError",
    "ClosedResourceError",
    "ConnectionClosedError",
    "ConnectionError",
    "EndOfStream",
    "IncompleteRead",
    "MCPToolCancellationError",
    "NetworkError",
    "ProtocolError",
    "SMTPServerDisconnected",
    "SSLEOFError",
}
_GATEWAY_STATUSES = (502, 504)
_MCP_CUT_OFF_CODES = (408, -32000, -32001)


class NotSent(Exception):
    """The call stopped before it had acted."""


def _chain_of(error: BaseException) -> list[BaseException]:
    chain = [error]
    for link in chain:
        for cause in (link.__cause__, link.__context__, *getattr(link, "exceptions", ())):
            if isinstance(cause, BaseException) and not any(cause is seen for seen in chain):
                chain.append(cause)
    return chain


def _names_of(error: BaseException) -> set[str]:
    return {kind.__name__ for kind in type(error).__mro__}


def _was_cut_off(error: BaseException) -> bool:
    names = _names_of(error)
    if names & _CUT_OFF or any("Timeout" in name for name in names):
        return True
    holders = (error, getattr(error, "response", None))
    statuses = [
        getattr(holder, name, None) for holder in holders for name in ("status_code", "status", "code")
    ]
    if any(status in _GATEWAY_STATUSES for status in statuses):
        return True
    is_mcp = bool(names & {"McpError", "MCPError"})
    return is_mcp and getattr(getattr(error, "error", None), "code", None) in _MCP_CUT_OFF_CODES


def _was_refused(error: BaseException) -> bool:
    """Libraries wrap a refused connection in the same classes as a lost one. A lost one has a link of its own."""
    is_wrapper = _WRAPS_A_REFUSAL.search(type(error).__name__) is not None
    return is_wrapper and any(_names_of(link) & _NEVER_LEFT for link in _chain_of(error))


def is_interruption(error: BaseException) -> bool:
    """Whether the call was stopped from outside. Such an exception always goes on."""
    return isinstance(error, STOPS) or not isinstance(error, Exception)


def leaves_doubt(error: BaseException) -> bool:
    """Whether the call may have acted although it raised this."""
    if is_interruption(error):
        return True
    return any(_was_cut_off(link) and not _was_refused(link) for link in _chain_of(error))


def describe(error: BaseException) -> str:
    if isinstance(error, STOPS):
        return "a step inside it stopped"
    return f"{type(error).__name__}: {error}" if str(error) else type(error).__name__


def _is_plain(value: object) -> bool:
    return value is None or type(value) in (str, int, float, bool)


def record_of(error: BaseException) -> dict[str, Any]:
    return {
        "exception": name_of_class(type(error)),
        "message": str(error),
        "args": list(error.args) if all(map(_is_plain, error.args)) else [str(error)],
        "attributes": {name: value for name, value in vars(error).items() if _is_plain(value)},
    }


def rebuilt(record: dict[str, Any]) -> Exception | None:
    """Its constructor may take anything, so it is not called. None if the class cannot do without it."""
    kind = class_named(record.get("exception", ""))
    if kind is None or not issubclass(kind, Exception):
        return None
    try:
        error: Exception = kind.__new__(kind)
        error.args = tuple(record["args"])
        vars(error).update(record["attributes"])
        repr(error), str(error)
    except Exception:
        return None
    return error


def ending_for(error: BaseException, is_kept: bool) -> dict[str, Any]:
    """What finishes a step that raised. A kept error replays, and so the call is not made again."""
    if isinstance(error, NotSent):
        return {"outcome": "not_sent", "error": f"it asked for approval: {error}"}
    if leaves_doubt(error):
        return {"outcome": "unknown", "error": describe(error)}
    if not is_kept:
        return {"outcome": "failed", "error": describe(error)}
    result = json.dumps(record_of(error), ensure_ascii=False)
    return {"outcome": "errored", "result": result, "error": describe(error)}


def was_raised(reply: dict[str, Any]) -> bool:
    """Whether a step that did not succeed ended in an exception, and not in a result for the model."""
    return "result" not in reply or str(reply["result"]).startswith('{"exception": ')


def error_in(reply: dict[str, Any], tool: str) -> Exception:
    """What to raise for a step that did not succeed, when its own exception is gone."""
    if "result" not in reply:
        return ToolFailedError(f"{tool}: {reply['error']['message']}")
    told = json.loads(reply["result"])
    if reply.get("rejected"):
        note = told.get("note")
        return ToolRejectedError(f"a person rejected {tool}" + (f": {note}" if note else ""), note)
    advice = f"This is the recorded error of step {reply['step']}; `perdure clear RUN TASK --from-step {reply['step']}` runs it again."
    if (error := rebuilt(told)) is None:
        return ToolFailedError(f"{tool}: {told['message']}. {advice}")
    error.__cause__ = ToolFailedError(advice)
    return error
