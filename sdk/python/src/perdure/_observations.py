"""What an exception shows of the call that raised it. What that means for its outcome is the engine's to say."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from perdure._errors import NoEffect

Observation = dict[str, Any]

LOST: Observation = {"connection": "lost"}
REFUSED: Observation = {"connection": "refused"}
NO_EFFECT: Observation = {"no_effect": True}
ERROR_RESULT: Observation = {"is_error": True}

_MOST_OBSERVATIONS = 32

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


def _chain_of(error: BaseException) -> list[BaseException]:
    chain = [error]
    for link in chain:
        if isinstance(link, NoEffect):  # It speaks for its own causes.
            continue
        for cause in (link.__cause__, link.__context__, *getattr(link, "exceptions", ())):
            if isinstance(cause, BaseException) and not any(cause is seen for seen in chain):
                chain.append(cause)
    return chain


def _names_of(error: BaseException) -> set[str]:
    return {kind.__name__ for kind in type(error).__mro__}


def was_refused(error: BaseException) -> bool:
    """Libraries wrap a refused connection in the same classes as a lost one. A lost one has a link of its own."""
    is_wrapper = _WRAPS_A_REFUSAL.search(type(error).__name__) is not None
    return is_wrapper and any(_names_of(link) & _NEVER_LEFT for link in _chain_of(error))


def rpc_code_of(error: BaseException) -> int | None:
    code = getattr(getattr(error, "error", None), "code", None)
    return code if _names_of(error) & {"McpError", "MCPError"} and isinstance(code, int) else None


def seen_in_reply(status: int, headers: Any) -> Observation:
    names = headers.keys() if hasattr(headers, "keys") else ()
    return {
        "http_status": int(status),
        "retry_after": any(str(name).lower() == "retry-after" for name in names),
    }


def _replies_in(error: BaseException) -> Iterator[tuple[object, object]]:
    """The status and headers of each place where HTTP libraries keep them."""
    response = getattr(error, "response", None)
    for holder in (error, response):
        headers = getattr(holder, "headers", None) or getattr(response, "headers", None)
        yield from ((getattr(holder, name, None), headers) for name in ("status_code", "status", "code"))
    if isinstance(response, Mapping) and isinstance(boto := response.get("ResponseMetadata"), Mapping):
        yield boto.get("HTTPStatusCode"), boto.get("HTTPHeaders")


def _seen_in_link(error: BaseException) -> Iterator[Observation]:
    names = _names_of(error)
    if was_refused(error):
        yield REFUSED
    elif names & _CUT_OFF or any("Timeout" in name for name in names):
        yield LOST
    elif (code := rpc_code_of(error)) is not None:
        yield {"rpc_code": code}
    else:
        for status, headers in _replies_in(error):
            if isinstance(status, int) and 200 <= status <= 599:
                yield seen_in_reply(status, headers)


def reportable(observations: list[Observation]) -> list[Observation]:
    """Each once. To leave some out could hide a doubt, so too many stand for one."""
    distinct = list({str(each): each for each in observations}.values())
    return distinct if len(distinct) <= _MOST_OBSERVATIONS else [LOST]


def seen_in(error: BaseException) -> list[Observation]:
    """For the innermost step that the exception ends. A `NoEffect` proves nothing of the steps around that."""
    if isinstance(error, NoEffect) and not error.has_left_its_step:
        error.has_left_its_step = True
        return [NO_EFFECT]
    signs = [sign for link in _chain_of(error) for sign in _seen_in_link(link)]
    return reportable([{"exception": type(error).__name__}, *signs])
